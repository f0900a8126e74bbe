// Runs SQL-file tests: `tarn_sql_runner FILE...`. Each file runs under every configuration, in a fresh Backend.
//
// Blank lines separate records, and a line that starts with `#` is a comment. A record is a directive, SQL, and
// for some directives `----` and expected lines. A name after the directive picks a connection, opened on first use.
//
//   statement ok [con]      The SQL succeeds.
//   statement error [con]   It fails, with each expected line in its message.
//   query TYPES [con]       It gives exactly the expected rows, tab-separated. TYPES has one letter per column.
//   explain [con]           EXPLAIN ANALYZE of it shows each expected line, such as `Files Read: 1`.
//   let NAME [con]          It gives one value, for which `${NAME}` stands from here on.
//
// `onlyif TAG` or `skipif TAG` may come before the directive. A tag is a version, such as `v1`, or a mode, such as
// `merge-on-read`. `${props}` is the configuration's table properties, and `${version}` its format version.
//
// If TARN_TEST_KEY names a master key, only format version 3 runs, and `${props}` encrypts the table.

#include <algorithm>
#include <fstream>
#include <iostream>
#include <map>
#include <span>

#include "tarn/base/text.h"
#include "tests/support/backend.h"
#include "tests/support/sql.h"

namespace tarn::test {
namespace {

using Text = std::vector<std::string>;

struct Record {
  int line = 0;
  std::vector<Text> conditions;
  Text directive;
  std::string sql;
  bool has_expectation = false;
  Text expected;
};

template <typename... Args>
[[noreturn]] void Fail(std::format_string<Args...> message, Args&&... args) {
  throw std::runtime_error(std::format(message, std::forward<Args>(args)...));
}

std::vector<Record> Parse(const std::string& file) {
  std::ifstream input(file);
  std::string line;
  if (!std::getline(input, line) || !line.starts_with("# description: ")) {
    Fail("{}:1: expected a file that starts with '# description: '", file);
  }
  std::vector<Record> records;
  bool inside = false;
  for (int number = 2; std::getline(input, line); ++number) {
    if (line.starts_with('#')) continue;
    if (!std::exchange(inside, !line.empty()) && inside) records.push_back({.line = number});
    if (!inside) continue;
    Record& record = records.back();
    if (record.directive.empty()) {
      const bool is_condition = line.starts_with("onlyif ") || line.starts_with("skipif ");
      (is_condition ? record.conditions.emplace_back() : record.directive) = Split(line, ' ');
    } else if (record.has_expectation) {
      record.expected.push_back(line);
    } else if (line == "----") {
      record.has_expectation = true;
    } else {
      record.sql += line + '\n';
    }
  }
  if (records.empty()) Fail("{}:1: the file has no records", file);
  return records;
}

bool HasTag(const Configuration& configuration, const std::string& tag) {
  return std::ranges::contains(Split(configuration.Name(), ' '), tag);
}

std::string KeyProperty() {
  const std::string key = Variable("TARN_TEST_KEY");
  return key.empty() ? "" : ", 'encryption.key-id' = " + SqlString(key);
}

class Runner {
 public:
  explicit Runner(const Configuration& configuration)
      : configuration_(configuration),
        catalog_(backend_.OpenCatalog()),
        engine_(*catalog_, backend_.warehouse().environment(kThreads)),
        variables_{{"props", configuration.TableProperties() + KeyProperty()},
                   {"version", std::string(configuration.version)}} {}

  void Run(Record record) {
    if (!std::ranges::all_of(record.conditions, [&](const Text& condition) { return Holds(condition); })) return;
    record.sql = Expand(record.sql);
    for (std::string& line : record.expected) line = Expand(line);
    const Text& words = record.directive;
    const size_t length = !words.empty() && words[0] == "explain" ? 1 : 2;
    if (words.size() < length || words.size() > length + 1 || record.sql.empty()) Fail("expected a directive and SQL");
    Session& session = Connection(words.size() > length ? words.back() : "");
    if (words[0] == "statement" && words[1] == "ok" && !record.has_expectation) {
      session.Query(record.sql);
    } else if (words[0] == "statement" && words[1] == "error" && !record.expected.empty()) {
      CheckError(session, record);
    } else if (words[0] == "query" && record.has_expectation) {
      CheckRows(session, record);
    } else if (words[0] == "explain" && !record.expected.empty()) {
      CheckPlan(session, record);
    } else if (words[0] == "let" && !record.has_expectation) {
      const Text lines = Lines(session, record.sql);
      if (lines.size() != 1 || lines[0].contains('\t') || lines[0] == "NULL")
        Fail("expected one value that is not NULL");
      variables_[words[1]] = lines[0];
    } else {
      Fail("'{}' is no directive, or its expected lines are missing or out of place", Join(words, " "));
    }
  }

 private:
  static constexpr size_t kThreads = 2;

  static void CheckError(Session& session, const Record& record) {
    try {
      session.Query(record.sql);
    } catch (const Error& error) {
      for (const std::string& part : record.expected) {
        if (!std::string_view(error.what()).contains(part)) Fail("expected '{}' in the error: {}", part, error.what());
      }
      return;
    }
    Fail("expected an error, but it succeeded");
  }

  static void CheckRows(Session& session, const Record& record) {
    const Text lines = Lines(session, record.sql);
    if (lines != record.expected) Fail("expected:\n{}\nbut got:\n{}", Join(record.expected, "\n"), Join(lines, "\n"));
    if (!lines.empty() && Split(lines[0], '\t').size() != record.directive[1].size()) {
      Fail("the types '{}' are not one letter per column", record.directive[1]);
    }
  }

  static void CheckPlan(Session& session, const Record& record) {
    const std::string plan = Join(Lines(session, "EXPLAIN ANALYZE " + record.sql), "\n");
    for (const std::string& part : record.expected) {
      if (!plan.contains(' ' + part + ' ')) Fail("expected '{}' in the plan:\n{}", part, plan);
    }
  }

  [[nodiscard]] bool Holds(const Text& condition) const {
    const auto has_tag = [&](const Configuration& other) { return HasTag(other, condition.back()); };
    if (condition.size() != 2 || !std::ranges::any_of(kConfigurations, has_tag)) {
      Fail("'{}' names no configuration", Join(condition, " "));
    }
    return has_tag(configuration_) == (condition[0] == "onlyif");
  }

  [[nodiscard]] std::string Expand(std::string text) const {
    for (size_t start = text.find("${"); start != std::string::npos; start = text.find("${", start)) {
      const std::string name = text.substr(start + 2, text.find('}', start) - start - 2);
      const auto variable = variables_.find(name);
      if (variable == variables_.end()) Fail("there is no variable '{}'", name);
      text.replace(start, name.size() + 3, variable->second);
      start += variable->second.size();
    }
    return text;
  }

  Session& Connection(const std::string& name) {
    const auto [entry, is_new] = sessions_.try_emplace(name, engine_);
    if (is_new) entry->second.Query("SET TimeZone = 'UTC'");
    return entry->second;
  }

  Configuration configuration_;
  Backend backend_;
  std::unique_ptr<Catalog> catalog_;
  SqlEngine engine_;
  std::map<std::string, std::string> variables_;
  std::map<std::string, Session> sessions_;
};

/// Reports every record that fails, and goes on with the next.
bool Passes(const std::string& file) {
  const std::vector<Record> records = Parse(file);
  for (const Configuration& configuration : kConfigurations) {
    if (!KeyProperty().empty() && configuration.version != "3") continue;
    Runner runner(configuration);
    bool passed = true;
    for (const Record& record : records) {
      try {
        runner.Run(record);
      } catch (const std::exception& error) {
        std::cerr << file << ':' << record.line << ": [" << configuration.Name() << "]\n"
                  << record.sql << error.what() << "\n\n";
        passed = false;
      }
    }
    if (!passed) return false;
  }
  return true;
}

}  // namespace
}  // namespace tarn::test

int main(int argc, char** argv) {
  try {
    if (argc < 2) throw std::invalid_argument("usage: tarn_sql_runner FILE...");
    const std::vector<std::string> files(argv + 1, argv + argc);
    return std::ranges::count_if(files, tarn::test::Passes) == std::ssize(files) ? 0 : 1;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 2;
  }
}
