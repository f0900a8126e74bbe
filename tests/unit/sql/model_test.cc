// Random changes to a Tarn table and to a plain DuckDB table must leave the same rows. A test's seed replays it.

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "tarn/base/text.h"
#include "tests/support/faulty_client.h"

namespace tarn::test {
namespace {

using Text = std::vector<std::string>;

constexpr std::string_view kColumns = "(id INTEGER NOT NULL, n BIGINT, s VARCHAR, x DOUBLE, ts TIMESTAMP)";
constexpr auto kLayouts = std::to_array<std::string_view>({
    "",
    "PARTITIONED BY (bucket(3, id)) SORTED BY (n DESC)",
    "PARTITIONED BY (day(ts))",
    "PARTITIONED BY (truncate(4, n), truncate(1, s))",
    "PARTITIONED BY (x) SORTED BY (s, id)",
});

/// Makes SQL in which `@` stands for the table. Each draw is its own statement, so that their order is fixed.
class Generator {
 public:
  explicit Generator(uint64_t seed) : random_(seed) {}

  size_t Below(size_t limit) { return random_() % limit; }

  std::string Filter(int depth = 2) {
    const std::string column = Pick({"id", "n", "s", "x", "ts"});
    switch (Below(depth > 0 ? 9 : 6)) {
      case 0: return column + Pick({" IS NULL", " IS NOT NULL"});
      case 1:
        return Fill(column + Pick({" IN (?, ?, ?)", " NOT IN (?, ?)", " BETWEEN ? AND ?"}), {column, column, column});
      case 6: return std::format("NOT ({})", Filter(depth - 1));
      case 7:
      case 8: {
        const std::string left = Filter(depth - 1);
        const std::string joiner = Pick({"AND", "OR"});
        return std::format("({} {} {})", left, joiner, Filter(depth - 1));
      }
      default:
        return Fill(column + Pick({" = ?", " <> ?", " < ?", " <= ?", " > ?", " >= ?", " IS DISTINCT FROM ?"}),
                    {column});
    }
  }

  std::string Change() {
    const size_t choice = Below(20);
    if (choice < 7) return "INSERT INTO @ " + Rows();
    if (choice < 11) {
      const std::string column = Pick({"n", "s", "x", "ts"});
      const std::string assignment = Below(3) == 0 ? "n = n + 1, id = id + 1" : Fill(column + " = ?", {column});
      return std::format("UPDATE @ SET {} WHERE {}", assignment, Filter());
    }
    if (choice < 14) return "DELETE FROM @ WHERE " + Filter();
    return choice < 19 ? Merge() : "TRUNCATE @";
  }

 private:
  std::string Pick(std::initializer_list<const char*> choices) { return choices.begin()[Below(choices.size())]; }

  std::string Value(const std::string& column) {
    if (column == "id") return std::to_string(Below(40));
    if (Below(8) == 0) return "NULL";
    if (column == "n") return std::to_string(static_cast<int>(Below(12)) - 6);
    if (column == "s")
      return Pick({"''", "'a'", "'ab'", "'é'", "'a long shared prefix 1'", "'a long shared prefix 2'"});
    if (column == "x") return Pick({"'nan'", "'inf'", "'-inf'", "'0.0'", "'-0.0'", "'1.5'", "'-2'"}) + "::DOUBLE";
    return "TIMESTAMP " + Pick({"'1969-12-30 12:00:00'", "'1969-12-31 23:59:59.999999'", "'1970-01-01 00:00:00'",
                                "'1970-01-01 08:00:00'", "'2024-02-29 01:00:00'"});
  }

  /// Puts a value of the next of `columns` in place of each `?`.
  std::string Fill(std::string pattern, const Text& columns) {
    for (const std::string& column : columns) {
      if (const size_t mark = pattern.find('?'); mark != std::string::npos) pattern.replace(mark, 1, Value(column));
    }
    return pattern;
  }

  /// Their ids differ, so that a MERGE matches no row twice.
  std::string Rows() {
    Text rows;
    for (size_t id = Below(30), left = 1 + Below(8); left > 0; --left, id += 1 + Below(3)) {
      rows.push_back(
          Fill(std::format("({}, ?::BIGINT, ?::VARCHAR, ?::DOUBLE, ?::TIMESTAMP)", id), {"n", "s", "x", "ts"}));
    }
    return "VALUES " + Join(rows, ", ");
  }

  std::string Merge() {
    std::string clauses;
    while (clauses.empty()) {
      for (const char* clause : {
               " WHEN MATCHED AND source.n < 0 THEN DELETE",
               " WHEN MATCHED AND target.n > source.n THEN UPDATE SET n = target.n - source.n, ts = source.ts",
               " WHEN MATCHED THEN UPDATE SET s = source.s, x = source.x",
               " WHEN NOT MATCHED AND source.s IS NULL THEN INSERT (id, n) VALUES (source.id, 0)",
               " WHEN NOT MATCHED THEN INSERT",
               " WHEN NOT MATCHED BY SOURCE AND target.n = 1 THEN DELETE",
               " WHEN NOT MATCHED BY SOURCE AND target.n < -2 THEN UPDATE SET n = target.n + 3",
           }) {
        if (Below(2) == 0) clauses += clause;
      }
    }
    return std::format("MERGE INTO @ AS target USING ({}) source(id, n, s, x, ts) ON target.id = source.id{}", Rows(),
                       clauses);
  }

  std::mt19937_64 random_;
};

class ModelTest : public testing::TestWithParam<size_t> {
 protected:
  Text Run(std::string sql, const std::string& table) { return client_.Run(sql.replace(sql.find('@'), 1, table)); }

  /// Zeros of either sign are equal in SQL, so they are shown alike.
  Text Rows(const std::string& table, const std::string& filter = "true") {
    return Run("SELECT id, n, s, x + 0.0, ts FROM @ WHERE " + filter + " ORDER BY ALL", table);
  }

  void ExpectSameRows(const std::string& table, const std::string& model) {
    EXPECT_EQ(Rows(table), Rows(model)) << table;
    EXPECT_EQ(Run("SELECT count(*) FROM @", table), Run("SELECT count(*) FROM @", model)) << table;
    for (int i = 0; i < 2; ++i) {
      const std::string filter = generator_.Filter();
      EXPECT_EQ(Rows(table, filter), Rows(model, filter)) << table << " WHERE " << filter;
    }
  }

  void ChangeBoth() {
    const std::string change = generator_.Change();
    SCOPED_TRACE(change);
    EXPECT_EQ(Run(change, "t"), Run(change, "model")) << "the counts of changed rows differ";
    ExpectSameRows("t", "model");
  }

  /// DuckDB lets a transaction write to one database, so the model changes outside it, as `actual` is replayed.
  void Transact() {
    Text changes;
    std::vector<Text> actual;
    const bool commits = generator_.Below(3) > 0;
    client_.Run("CREATE OR REPLACE TEMP TABLE draft AS FROM model; BEGIN");
    for (size_t left = 2 + generator_.Below(2); left > 0; --left) {
      Run(changes.emplace_back(generator_.Change()), "t");
      actual.push_back(Rows("t"));
    }
    client_.Run(commits ? "COMMIT" : "ROLLBACK");
    SCOPED_TRACE(Join(changes, ";\n") + (commits ? "; COMMIT" : "; ROLLBACK"));
    const std::string model = commits ? "model" : "draft";
    for (size_t i = 0; i < changes.size(); ++i) {
      Run(changes[i], model);
      EXPECT_EQ(actual[i], Rows(model)) << "after statement " << i + 1;
    }
    ExpectSameRows("t", "model");
  }

  void Exercise(const Configuration& configuration, std::string_view layout) {
    client_.Run(
        std::format("CREATE TEMP TABLE model {0}; CREATE TABLE t {0} {1} "
                    "WITH ({2}, 'commit.manifest.min-count-to-merge' = 4, 'tarn.parquet.row-group-rows' = 3)",
                    kColumns, layout, configuration.TableProperties()));
    Text snapshots;
    for (int step = 0; step < 25 && !HasFailure(); ++step) {
      generator_.Below(5) == 0 ? Transact() : ChangeBoth();
      const Text head = client_.Run("SELECT snapshot_id FROM t$history ORDER BY made_current_at DESC LIMIT 1");
      if (head.empty() || std::ranges::contains(snapshots, head[0])) continue;
      snapshots.push_back(head[0]);
      client_.Run(std::format("CREATE TEMP TABLE model_{} AS FROM model", head[0]));
    }
    EXPECT_GT(snapshots.size(), 5);
    for (const std::string& id : snapshots) ExpectSameRows(std::format("t AT (VERSION => {})", id), "model_" + id);
  }

 private:
  Warehouse warehouse_;
  Client client_{warehouse_, 2};
  Generator generator_{GetParam()};
};

TEST_P(ModelTest, AgreesWithDuckDbAtEverySnapshot) {
  const Configuration& configuration = kConfigurations.at(GetParam() % kConfigurations.size());
  const std::string_view layout = kLayouts.at(GetParam() / kConfigurations.size() % kLayouts.size());
  SCOPED_TRACE(std::format("seed {}, {} {}", GetParam(), configuration.Name(), layout));
  Exercise(configuration, layout);
}

/// A transaction races other writers twice: on `kept`, which is also compacted meanwhile, and on `left_alone`.
class UpkeepRaceTest : public testing::TestWithParam<size_t> {
 protected:
  static Text Run(auto& client, std::string sql, const std::string& table) {
    return client.Run(sql.replace(sql.find('@'), 1, table));
  }

  Text Rows(const std::string& table) { return Run(other_, "SELECT id, n, s, x + 0.0, ts FROM @ ORDER BY ALL", table); }

  bool OneIn(size_t times) { return generator_.Below(times) == 0; }

  /// A change to the rows of one of the four first files.
  std::string Change(size_t file) {
    const size_t id = (10 * file) + generator_.Below(8);
    const std::string extra = OneIn(3) ? generator_.Filter(1) : "true";
    const std::string filter = std::format("id BETWEEN {} AND {} AND {}", id, id + 2, extra);
    switch (generator_.Below(6)) {
      case 0: return std::format("INSERT INTO @ (id, n) VALUES ({0}, 1), ({0}, 1), ({0}, 2)", id);
      case 1: return "DELETE FROM @ WHERE " + filter;
      case 2:
        return std::format(
            "MERGE INTO @ AS target USING (SELECT {} AS id) source ON target.id = source.id "
            "WHEN MATCHED AND target.n > 1 THEN DELETE WHEN NOT MATCHED THEN INSERT (id) VALUES (source.id)",
            id);
      case 3: return "UPDATE @ SET id = id % 10 WHERE " + filter;
      default: return "UPDATE @ SET n = coalesce(n, 0) + 1 WHERE " + filter;
    }
  }

  void Maintain() {
    static constexpr auto kCalls =
        std::to_array<std::string_view>({"rewrite_data_files('kept', options => map('rewrite-all', 'true'))",
                                         "rewrite_data_files('kept', 'sort', 'n DESC', map('rewrite-all', 'true'))",
                                         "rewrite_position_delete_files('kept')", "rewrite_manifests('kept')"});
    other_.Run(std::format("CALL system.{}", kCalls.at(generator_.Below(kCalls.size()))));
  }

  static bool Commits(auto& client) {
    try {
      client.Run("COMMIT");
      return true;
    } catch (const Error& error) {
      EXPECT_EQ(error.kind(), ErrorKind::kConflict) << error.what();
      return false;
    }
  }

  void AlterBoth(const std::string& clause) {
    for (const char* table : {"kept", "left_alone"}) other_.Run(std::format("ALTER TABLE {} {}", table, clause));
  }

  void Create(const Configuration& configuration) {
    const bool has_lineage = configuration.version == "3";
    const Configuration first{has_lineage && OneIn(4) ? "2" : configuration.version, configuration.mode};
    const std::string_view layout = kLayouts.at(generator_.Below(3));
    other_.Run(std::format("CREATE OR REPLACE TEMP TABLE model {}", kColumns));
    for (const char* table : {"kept", "left_alone"})
      other_.Run(std::format("DROP TABLE IF EXISTS {0}; CREATE TABLE {0} {1} {2} WITH ({3})", table, kColumns, layout,
                             first.TableProperties()));
    for (int id = 0; id < 40; id += 10)
      Everywhere(
          std::format("INSERT INTO @ SELECT i, i % 4, 'a', i, '1970-01-01' FROM range({}, {}) r(i)", id, id + 10));

    AlterBoth(std::format("SET PROPERTIES ('format-version' = {})", configuration.version));
    if (OneIn(4)) AlterBoth("ADD PARTITION FIELD truncate(2, n)");
    if (OneIn(4)) AlterBoth("SET PROPERTIES ('write.delete.mode' = 'copy-on-write')");
    is_serializable_ = !OneIn(4);
    for (const char* kind : {"delete", "update", "merge"}) {
      if (!is_serializable_) AlterBoth(std::format("SET PROPERTIES ('write.{}.isolation-level' = 'snapshot')", kind));
    }
    if (has_lineage) other_.Run("CREATE OR REPLACE TEMP TABLE first_ids AS SELECT x, _row_id FROM kept");
  }

  void Everywhere(const std::string& change) {
    for (const char* table : {"kept", "left_alone", "model"}) Run(other_, change, table);
  }

  void ExpectSound(const Configuration& configuration) {
    EXPECT_EQ(other_.Run("CALL system.check_table('kept')"), Text());
    const Text listed = other_.Run("SELECT DISTINCT file_path FROM kept$all_files");
    const auto stored = std::filesystem::directory_iterator(Location(listed.at(0)).Parent().path());
    EXPECT_EQ(std::ranges::distance(stored), std::ssize(listed)) << "an attempt left files behind";
    if (configuration.version != "3") return;
    EXPECT_EQ(other_.Run("SELECT count(_row_id) - count(DISTINCT _row_id) FROM kept"), Text{"0"});
    EXPECT_EQ(other_.Run("SELECT count(*) FROM kept WHERE x IS NOT NULL AND _row_id NOT IN "
                         "(SELECT _row_id FROM first_ids WHERE first_ids.x = kept.x)"),
              Text{"0"});
  }

  /// Returns whether it committed.
  bool Race(const Configuration& configuration) {
    Create(configuration);
    Text script;
    Text changes;
    on_kept_.Run("BEGIN");
    on_left_.Run("BEGIN");
    for (size_t left = 1 + generator_.Below(4); left > 0; --left) {
      const std::string& change = script.emplace_back(Change(generator_.Below(3) / 2));
      Run(on_left_, change, "left_alone");
      // One that changes nothing is not validated.
      if (Run(on_kept_, change, "kept") != Text{"0"}) changes.push_back(change);
    }
    before_commit_ = [&, left = 1 + generator_.Below(3)] mutable {
      while (left > 0) {
        --left;
        if (!OneIn(4)) Maintain();
        if (!OneIn(4)) Everywhere(script.emplace_back(Change(std::min<size_t>(generator_.Below(8), 3))));
        if (OneIn(2)) break;
      }
    };
    const bool commits = Commits(on_kept_);
    SCOPED_TRACE(Join(script, ";\n"));
    const bool commits_alone = Commits(on_left_);
    EXPECT_TRUE(commits || !commits_alone) << "it failed because of upkeep";
    for (const std::string& change : commits ? changes : Text()) Run(other_, change, "model");
    // Files show more conflicts than rows do, so upkeep may spare it one.
    if (commits == commits_alone) {
      EXPECT_EQ(Rows("kept"), Rows("left_alone"));
    }
    if (is_serializable_) {
      EXPECT_EQ(Rows("kept"), Rows("model"));
    }
    ExpectSound(configuration);
    return commits;
  }

 private:
  Warehouse warehouse_;
  Client other_{warehouse_};
  std::function<void()> before_commit_;  ///< Runs before each attempt.
  FaultyClient on_kept_{warehouse_, [this](const CallPoint& point) {
                          if (point.call == "Commit" && !point.after) before_commit_();
                        }};
  Client on_left_{warehouse_};
  bool is_serializable_ = true;
  Generator generator_{GetParam()};
};

TEST_P(UpkeepRaceTest, UpkeepFailsNoTransactionAndHidesNoConflict) {
  const Configuration& configuration = kConfigurations.at(GetParam() % kConfigurations.size());
  SCOPED_TRACE(std::format("seed {}, {}", GetParam(), configuration.Name()));
  constexpr int kRaces = 16;
  int commits = 0;
  for (int race = 0; race < kRaces && !HasFailure(); ++race) commits += Race(configuration) ? 1 : 0;
  EXPECT_GT(commits, kRaces / 4);
}

TEST(DeletedKeyTest, KeepsOlderRecordsOutUntilItsRetentionEnds) {
  Warehouse warehouse;
  Client client(warehouse);
  client.Run(
      "CREATE TABLE t (id INT PRIMARY KEY, version INT) WITH ('tarn.merge.order-by' = 'version');"
      "INSERT INTO t VALUES (1, 5); DELETE FROM t");
  const std::string late = "INSERT OR REPLACE INTO t VALUES (1, 4); SELECT count(*) FROM t";
  warehouse.environment().clock.Sleep(std::chrono::days(7) - std::chrono::minutes(5));
  EXPECT_EQ(client.Run(late), Text{"0"});
  warehouse.environment().clock.Sleep(std::chrono::minutes(10));
  EXPECT_EQ(client.Run(late), Text{"1"});
}

INSTANTIATE_TEST_SUITE_P(Seeds, UpkeepRaceTest, testing::Range(size_t{0}, 2 * kConfigurations.size()));
INSTANTIATE_TEST_SUITE_P(Seeds, ModelTest, testing::Range(size_t{0}, kConfigurations.size() * kLayouts.size()));

}  // namespace
}  // namespace tarn::test
