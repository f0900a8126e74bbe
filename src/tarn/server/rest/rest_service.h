#pragma once

#include <deque>

#include "tarn/server/monitor.h"
#include "tarn/server/rest/router.h"

namespace tarn {

/// Serves Iceberg's REST protocol and the routes for operators. The first of the catalogs is the default.
class RestService final : public HttpService {
 public:
  RestService(std::deque<ServedCatalog>& catalogs, Monitor& monitor) : catalogs_(catalogs), monitor_(monitor) {}

  std::optional<HttpResponse> AnswerAtOnce(const HttpRequest& request) override {
    return Handle(request, /*at_once=*/true);
  }
  HttpResponse Answer(const HttpRequest& request) override {
    return Handle(request, /*at_once=*/false).value_or(HttpResponse{.status = 500});
  }
  bool IsLong(const HttpRequest& request) override {
    return request.method == "POST" &&
           (request.target.contains("/tarn/sql") || request.target.contains("/tarn/uploads/"));
  }
  HttpResponse Refuse(int status, const std::string& cause) override;

 private:
  std::optional<HttpResponse> Handle(const HttpRequest& request, bool at_once);
  /// Fills in `event` with the caller and the object as they become known.
  std::optional<HttpResponse> Dispatch(const HttpRequest& request, Router::Match& match, ServedCatalog& served,
                                       bool at_once, AuditEvent& event);
  [[nodiscard]] HttpResponse AnswerServerRoute(const HttpRequest& request, const Router::Match& match,
                                               ServedCatalog& served, AuditEvent& event);
  /// Returns null if the request names a catalog that the server does not have.
  [[nodiscard]] ServedCatalog* CatalogOf(const Router::Match& match);
  [[nodiscard]] Reply Config(ServedCatalog& served, const Caller& caller) const;

  std::deque<ServedCatalog>& catalogs_;
  Monitor& monitor_;
  Router router_;
};

}  // namespace tarn
