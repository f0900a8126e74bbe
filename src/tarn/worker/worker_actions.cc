#include "tarn/worker/worker_actions.h"

#include <arrow/c/bridge.h>
#include <arrow/util/byte_size.h>

#include "tarn/net/postgres_protocol.h"
#include "tarn/server/workers/worker_protocol.h"
#include "tarn/sql/arrow_session.h"
#include "tarn/sql/parse/statement_kind.h"
#include "tarn/sql/parse/tokens.h"

namespace tarn {
namespace {

/// Clients refuse a message that is a few times this size.
constexpr int64_t kFrameBytes = 2 << 20;
constexpr size_t kMostTextBytes = 32 << 20;

/// The rows that came with a request.
class Input {
 public:
  explicit Input(const WorkerCall& call) {
    if (call.request.contains("has_rows"))
      Check(arrow::ExportRecordBatchReader(ReadFrames(call.receive, /*validates=*/true), &stream_));
  }
  Input(const Input&) = delete;
  Input& operator=(const Input&) = delete;
  ~Input() {
    if (stream_.release != nullptr) stream_.release(&stream_);
  }

  /// Null if there are none.
  [[nodiscard]] ArrowArrayStream* stream() { return stream_.release != nullptr ? &stream_ : nullptr; }

 private:
  ArrowArrayStream stream_{};
};

[[noreturn]] void RefuseUnannouncedCommit() {
  throw Error(
      ErrorKind::kUnsupported,
      "nothing was run: Arrow's JDBC driver ignores setAutoCommit(false) and rollback(), so this change could "
      "not be undone. Run BEGIN and COMMIT as statements, or add autocommit=true to the URL to have each statement "
      "commit, or use PostgreSQL's driver");
}

/// Refuses a script whose effect would be lost with its session, or that would end a transaction, or do without one,
/// behind the driver's back.
std::string ScriptOf(const WorkerCall& call) {
  std::string script = call.request.at("sql");
  const std::vector<std::string_view> statements = SplitStatements(script);
  bool is_open = call.session.in_transaction();
  for (const std::string_view statement : statements) {
    const Tokens tokens(statement);
    if (!is_open && call.request.contains("needs_begin") && ChangesLake(tokens) && !CommitsItself(tokens))
      RefuseUnannouncedCommit();
    if (!tokens.Peek().IsAny({"BEGIN", "START", "COMMIT", "END", "ROLLBACK", "ABORT"})) continue;
    if (call.request.contains("begins"))
      throw Error(ErrorKind::kUnsupported, "the driver has a transaction open; end it with the driver's own call");
    is_open = tokens.Peek().IsAny({"BEGIN", "START"});
  }
  if (!call.request.contains("is_last") || statements.empty()) return script;
  if (is_open)
    throw Error(ErrorKind::kUnsupported,
                "nothing was run: this client keeps no session, so send BEGIN and its COMMIT in one script");
  Tokens last(statements.back());
  const bool is_temporary =
      (last.Accept("CREATE OR REPLACE") || last.Accept("CREATE")) && last.Peek().IsAny({"TEMP", "TEMPORARY"});
  if (is_temporary || last.Peek().IsAny({"USE", "SET", "PREPARE"}))
    throw Error(ErrorKind::kUnsupported,
                "nothing was run: this client keeps no session, so send {} with the statements that need it",
                is_temporary ? "a temporary object" : last.Peek().value);
  return script;
}

void SendBatch(const WorkerCall& call, const Batch& batch) {
  const int64_t rows = batch->num_rows();
  if (rows == 1 || Unwrap(arrow::util::ReferencedBufferSize(*batch)) <= kFrameBytes) {
    call.send(EncodeFrame(batch->schema(), batch));
  } else {
    SendBatch(call, batch->Slice(0, rows / 2));
    SendBatch(call, batch->Slice(rows / 2));
  }
}

Json RunStatement(const WorkerCall& call) {
  Input parameters(call);
  std::shared_ptr<arrow::Schema> schema;
  const auto announce = [&](ArrowSchema& exported) {
    const bool is_first = !schema;
    schema = Unwrap(arrow::ImportSchema(&exported));
    if (is_first) call.send(EncodeFrame(schema));
  };
  StatementResult answer(call.session, ScriptOf(call), parameters.stream(), announce);
  if (ArrowSchema exported{}; !schema) {
    answer.ExportSchema(exported);
    announce(exported);
  }
  for (ArrowArray array{}; answer.Next(array);) SendBatch(call, Unwrap(arrow::ImportRecordBatch(&array, schema)));
  return {{"changed", answer.changed().value_or(0)}};
}

Json TextOf(StatementResult& answer, size_t max_rows) {
  size_t rows = 0;
  size_t bytes = 0;
  bool is_cut = false;
  std::vector<TextRow> texts = answer.Text([&](const TextRow& row) {
    for (const std::optional<std::string>& text : row) bytes += 4 + (text ? text->size() : 0);
    is_cut = ++rows > max_rows || bytes > kMostTextBytes;
    return !is_cut;
  });
  if (is_cut) texts.pop_back();
  Json result = {{"columns", Json::array()}, {"rows", Json::array()}, {"cut-short", is_cut}};
  if (const auto changed = answer.changed()) result["changed"] = *changed;
  for (const auto& [name, type, is_number] : answer.columns())
    result["columns"].push_back({{"name", name}, {"type", type}, {"number", is_number}});
  for (TextRow& row : texts) {
    Json& values = result["rows"].emplace_back(Json::array());
    for (std::optional<std::string>& text : row) values.push_back(text ? Json(std::move(*text)) : Json());
  }
  return result;
}

Json RunAsText(const WorkerCall& call) {
  const std::string script = ScriptOf(call);
  const std::vector<std::string_view> statements = SplitStatements(script);
  size_t done = 0;
  try {
    // The server may not wait for the outcome, so it is told as the script runs how many statements have been
    // committed.
    while (done + 1 < statements.size()) {
      call.session.Query(statements[done]);
      ++done;
      if (!call.session.in_transaction()) call.send(std::to_string(done));
    }
    StatementResult answer(call.session, statements.empty() ? "" : statements.back());
    return TextOf(answer, call.request.at("max_rows"));
  } catch (const Error& error) {
    if (statements.empty() || error.kind() == ErrorKind::kCancelled) throw;
    const std::string_view before(script.data(),
                                  statements[done].data() + OffsetOfError(call.session, statements[done]));
    throw postgres::StateError(error, postgres::SqlStateOf(error),
                               1 + std::ranges::count_if(before, [](char each) { return (each & 0xC0) != 0x80; }));
  }
}

void SendDescription(const WorkerCall& call) {
  std::array<ArrowSchema, 2> exported{};
  Describe(call.session, call.request.at("sql").get<std::string>(), exported[0], exported[1]);
  for (const auto& schema : {arrow::ImportSchema(exported.data()), arrow::ImportSchema(&exported[1])})
    call.send(EncodeFrame(Unwrap(schema)));
}

Json Write(const WorkerCall& call) {
  Input rows(call);
  const WriteMode mode{call.request.at("if_exists"), call.request.at("creates")};
  return {{"changed", WriteRows(call.session, call.request.at("table"), mode, *rows.stream())}};
}

}  // namespace

Json Act(const WorkerCall& call) {
  const std::string action = call.request.at("action");
  if (call.request.value("begins", false)) call.session.Query("BEGIN");
  if (action == worker::kRun) return RunStatement(call);
  if (action == worker::kRunAsText) return RunAsText(call);
  if (action == worker::kWrite) return Write(call);
  if (action == worker::kLoad) return LoadUpload(call);
  if (action == worker::kDescribe) SendDescription(call);
  if (action == worker::kList) List(call);
  if (action == worker::kCommit) call.session.Query("COMMIT");
  if (action == worker::kRollBack) call.session.Query("ROLLBACK");
  return Json::object();
}

}  // namespace tarn
