// What a table remembers of the files that it has had, over a long time and from version 1 of its state.

#include "tarn/index/file_records.h"

#include <gtest/gtest.h>

#include <fstream>

#include "tarn/index/run_builder.h"
#include "tarn/ingest/ingest.h"
#include "tests/support/sql.h"

namespace tarn::test {
namespace {

namespace fs = std::filesystem;

class FileRecords : public testing::Test {
 protected:
  FileRecords() {
    fs::create_directory(inbox_);
    client_.Run("CREATE TABLE t (n BIGINT)");
  }

  fs::path Write(const std::string& name, const std::string& text, std::ios::openmode mode = std::ios::out) const {
    std::ofstream(inbox_ / name, mode) << text;
    return inbox_ / name;
  }

  int64_t IngestRecords(const fs::path& source) {
    const IngestRequest request{.load = {.table = "t", .files = {source.native()}}};
    return Ingest(client_.engine, request, {[](auto&) {}, [](auto&, auto&) {}}, false).records;
  }

  TableState State() { return TableState::Of(*client_.catalog->Read()->LoadTable(name_).metadata, kMainBranch); }

  Warehouse warehouse_;
  Client client_{warehouse_};
  fs::path inbox_ = (warehouse_.root() / "inbox").path();
  TableName name_{{"main"}, "t"};
};

TEST_F(FileRecords, ForgetOnlyFilesThatAreLongGone) {
  constexpr int kWeeks = 40;
  constexpr int kFilesEachWeek = 10;
  const fs::path kept = Write("kept.csv", "n\n0\n");
  IngestRecords(kept);
  uint64_t most_records = 0;
  for (int week = 0; week < kWeeks; ++week) {
    fs::create_directory(inbox_ / "new");
    for (int i = 0; i < kFilesEachWeek; ++i) Write(std::format("new/w{}f{}.csv", week, i), "n\n1\n");
    IngestRecords(inbox_ / "new");
    fs::remove_all(inbox_ / "new");
    warehouse_.environment().clock.Sleep(std::chrono::weeks(1));
    const TableState state = State();
    EXPECT_LE(state.files.size(), 4);
    most_records = std::max(
        most_records,
        std::ranges::fold_left(state.files | std::views::transform(&StateFile::entries), uint64_t{0}, std::plus()));
  }
  EXPECT_LE(most_records, 12 * kFilesEachWeek);
  EXPECT_EQ(IngestRecords(kept), 0);
  EXPECT_EQ(client_.Run("SELECT count(*) FROM t").at(0), std::to_string(1 + (kWeeks * kFilesEachWeek)));
}

TEST_F(FileRecords, HonourTheMarksOfVersion1) {
  const auto mark = [](const fs::path& file, int64_t records) {
    const KeyHash hash = KeyHash::Of(std::format("file://{} {} {}", file.native(), fs::file_size(file),
                                                 fs::last_write_time(file).time_since_epoch().count()),
                                     0);
    return KeyEntry{hash.high, hash.low, UINT32_MAX, records};
  };
  std::vector marks = {mark(Write("whole.csv", "n\n1\n2\n"), INT64_MAX), mark(Write("part.csv", "n\n3\n4\n"), 2)};
  RunBuilder builder({warehouse_.root().path()}, /*with_values=*/true, 1 << 20);
  builder.Offer(marks, /*force=*/true);
  const std::string state =
      std::format(R"({{"version":1,"offsets":{{}},"marks":[{{"path":"file://{}","entries":2}}]}})",
                  builder.Finish({}, ".marks")->file().native());
  // With a history that is cut, the table's copy of its state is the one that holds.
  client_.Run(std::format(
      "INSERT INTO t VALUES (1), (2); INSERT INTO t VALUES (3); CALL system.expire_snapshots('t', TIMESTAMP "
      "'2100-01-01', 1); ALTER TABLE t SET TBLPROPERTIES ('tarn.state' = '{}')",
      state));

  EXPECT_EQ(IngestRecords(inbox_), 1);
  Write("whole.csv", "5\n", std::ios::app);
  fs::last_write_time(inbox_ / "part.csv", fs::file_time_type::clock::now());
  EXPECT_EQ(IngestRecords(inbox_), 1);
  EXPECT_EQ(client_.Run("SELECT list(n ORDER BY n) FROM t").at(0), "[1, 2, 3, 4, 5]");
}

}  // namespace
}  // namespace tarn::test
