#pragma once

#include "tarn/catalog/catalog.h"
#include "tarn/format/iceberg_json.h"

// The names and JSON forms of Iceberg's REST protocol that Tarn's client and server share.

namespace tarn::rest {

// Tarn's additions to the protocol. A server lists them among its endpoints.
inline constexpr std::string_view kCommitEndpoint = "POST /v1/{prefix}/tarn/commit";
inline constexpr std::string_view kWrapKeyEndpoint = "POST /v1/{prefix}/tarn/wrap-key";
inline constexpr std::string_view kLocationEndpoint = "POST /v1/{prefix}/tarn/location";
inline constexpr std::string_view kMountsEndpoint = "GET /v1/{prefix}/tarn/catalogs";
inline constexpr std::string_view kTurnEndpoint = "POST /v1/{prefix}/namespaces/{namespace}/tables/{table}/turn";
inline constexpr std::string_view kMaintenanceLogEndpoint =
    "GET /v1/{prefix}/namespaces/{namespace}/tables/{table}/upkeep";
inline constexpr std::string_view kStatementsEndpoint = "POST /v1/{prefix}/tarn/statements";
inline constexpr const char* kClientHeader = "x-tarn-client";

// Tarn's additions to the configuration of a catalog, and of a table.
inline constexpr const char* kCallerKey = "tarn.caller";
inline constexpr const char* kMountsKey = "tarn.mounts";
inline constexpr const char* kVendingKey = "tarn.vending";
inline constexpr const char* kFoldersKey = "tarn.folders";  ///< The table's folders, one on each line.
inline constexpr const char* kWriteRefusalKey = "tarn.write-refusal";
/// The table's row filters and masks, as a JSON list. Only a SQL worker receives it, and the worker then reads the
/// table's files only from the table's own folders.
inline constexpr const char* kRulesKey = "tarn.rules";
/// For a SQL worker: the table's key encryption keys, each as it is stored and with its `key` or a `refusal`.
inline constexpr const char* kKeysKey = "tarn.keys";
/// For a SQL worker: where to get a SAS for each file, if the account cannot limit one to a folder.
inline constexpr const char* kFileSignerKey = "tarn.file-signer";
/// Followed by `insert`, `update` or `delete`, the keys of the RowRefusals that a SQL worker enforces.
inline constexpr std::string kRefusalPrefix = "tarn.refusal.";

inline constexpr const char* kDelegationHeader = "x-iceberg-access-delegation";

[[nodiscard]] Json ToJson(const TableName& name);

/// Throws Error (kInvalidInput) unless it is a valid name.
[[nodiscard]] TableName NameFromJson(const Json& json);

[[nodiscard]] Json RuleToJson(const RowRule& rule);
[[nodiscard]] RowRule RuleFromJson(const Json& json);

[[nodiscard]] Json ToJson(const CatalogChange& change);
[[nodiscard]] CatalogChange ChangeFromJson(const Json& json);

/// The error response of the REST protocol.
struct ErrorReply {
  int status = 0;
  std::string type;
  std::string message;

  [[nodiscard]] static ErrorReply Of(const Error& error);
  [[nodiscard]] static ErrorReply Parse(int status, std::string_view body);
  [[nodiscard]] std::string Body() const;

  /// Throws the matching Error. A server error (5xx) becomes kCommitUnknown.
  [[noreturn]] void Throw() const;
};

}  // namespace tarn::rest
