#pragma once

#include <chrono>
#include <future>
#include <map>
#include <stop_token>
#include <thread>

#include "tarn/server/server.h"

namespace tarn {

/// Keeps a server's materialized views within their target lags, from its construction until it is destroyed. Each
/// refresh is a statement in a SQL worker, run as the view's owner.
class BackgroundRefresh {
 public:
  /// It looks for new views once in each `delay`.
  BackgroundRefresh(Server& server, std::chrono::milliseconds delay);

 private:
  using Time = std::chrono::steady_clock::time_point;

  struct Watched {
    Time next_look;
    int failures = 0;
    std::future<bool> refresh;  ///< Valid while one is running. Its value says whether it worked.
  };
  using Views = std::map<TableName, Watched>;

  void Work(const std::stop_token& stop);
  static void List(ServedCatalog& served, Views& views);
  void Look(ServedCatalog& served, const TableName& name, Watched& view, const std::stop_token& stop);
  [[nodiscard]] bool Refresh(ServedCatalog& served, const Table& table, const TableName& name,
                             const std::stop_token& stop) const;

  Server& server_;
  std::chrono::milliseconds delay_;
  size_t running_ = 0;
  std::jthread thread_;
};

}  // namespace tarn
