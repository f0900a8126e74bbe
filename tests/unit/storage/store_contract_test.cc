// What every ObjectStore must do. It runs on local disk, or under the URI in TARN_TEST_WAREHOUSE.

#include <gtest/gtest.h>

#include <atomic>

#include "tarn/base/threads/parallel.h"
#include "tarn/storage/user_folders.h"
#include "tests/support/expectations.h"
#include "tests/support/warehouse.h"

namespace tarn::test {
namespace {

class StoreContract : public testing::Test {
 protected:
  [[nodiscard]] std::string ReadAfresh(const Location& file) { return ReadAll(*store_.Open(file), file, UINT64_MAX); }

  [[nodiscard]] std::map<std::string, int64_t> Sizes(const Location& folder) {
    std::map<std::string, int64_t> sizes;
    store_.List(folder, [&](const StoredObject& file) {
      EXPECT_NEAR(file.modified_ms, SystemClock().NowMs(), 600'000);
      EXPECT_TRUE(sizes.emplace(file.uri().substr(folder.uri().size() + 1), file.size_bytes).second) << file.uri();
      return true;
    });
    return sizes;
  }

  /// Two parts' worth, in which no two places look alike.
  static std::string LargeBytes() {
    std::string bytes((8 << 20) + 300'001, '\0');
    for (uint32_t i = 0; i + sizeof i <= bytes.size(); i += 1000) std::memcpy(&bytes[i], &i, sizeof i);
    return bytes;
  }

  Warehouse warehouse_{Variable("TARN_TEST_WAREHOUSE")};
  ObjectStore& store_ = warehouse_.store();
  Location root_ = warehouse_.root();
};

TEST_F(StoreContract, CreateNeverOverwritesButReplaceDoes) {
  const Location file = root_ / "a/b/file";
  store_.Put(file, "first");
  EXPECT_TRUE(Fails([&] { store_.Put(file, "second"); }, ErrorKind::kAlreadyExists, {file.path()}));
  EXPECT_TRUE(Fails([&] { store_.PutIfAbsent(file, "first"); }, ErrorKind::kAlreadyExists, {file.path()}));
  EXPECT_EQ(ReadAfresh(file), "first");
  store_.Replace(file, "third");
  EXPECT_EQ(ReadAfresh(file), "third");
  EXPECT_TRUE(Fails([&] { std::ignore = store_.Read(file, 4); }, ErrorKind::kCorrupt, {file.path()}));
  store_.Delete({&file, 1});
  store_.Delete({&file, 1});
  EXPECT_TRUE(Fails([&] { std::ignore = store_.Open(file); }, ErrorKind::kNotFound, {file.path()}));
}

TEST_F(StoreContract, OneOfManyRacingWritersWins) {
  const Location file = root_ / "claim";
  std::atomic<size_t> winners = 0;
  std::atomic<size_t> winner = 0;
  ParallelFor(8, 8, [&](size_t writer) {
    try {
      store_.PutIfAbsent(file, std::to_string(writer));
      ++winners;
      winner = writer;
    } catch (const Error& error) {
      EXPECT_EQ(error.kind(), ErrorKind::kAlreadyExists) << error.what();
    }
  });
  EXPECT_EQ(winners, 1);
  EXPECT_EQ(ReadAfresh(file), std::to_string(winner));
}

TEST_F(StoreContract, NamesAreOpaqueAndFilesMayBeEmpty) {
  const std::map<std::string, int64_t> sizes = {{"a b+c%20.x", 3}, {"deep/é=1/b&c", 1}, {"empty", 0}, {"q?r#s", 2}};
  for (const auto& [name, size] : sizes) store_.Put(root_ / "t" / name, std::string(size, 'x'));
  store_.Put(root_ / "t2/other", "x");
  EXPECT_EQ(Sizes(root_ / "t"), sizes);
  for (const auto& [name, size] : sizes) EXPECT_EQ(ReadAfresh(root_ / "t" / name), std::string(size, 'x')) << name;
  EXPECT_TRUE(Sizes(root_ / "absent").empty());
}

TEST_F(StoreContract, LargeFileIsReadInAnyRangeAndNeverOverwritten) {
  const std::string bytes = LargeBytes();
  const Location file = root_ / "large";
  store_.Put(file, bytes);
  const auto input = store_.Open(file);
  ASSERT_EQ(input->size(), bytes.size());
  for (const size_t offset : {size_t{0}, (size_t{8} << 20) - 5000, size_t{3'000'001}, bytes.size() - 9000}) {
    std::string part(9000, '\0');
    input->ReadAt(offset, part);
    EXPECT_TRUE(part == bytes.substr(offset, part.size())) << offset;
  }
  EXPECT_TRUE(Fails([&] { store_.Put(file, bytes); }, ErrorKind::kAlreadyExists, {file.path()}));
}

TEST_F(StoreContract, UnclosedFileIsDiscarded) {
  store_.Create(root_ / "t/small")->Write("half");
  store_.Create(root_ / "t/large")->Write(LargeBytes());
  EXPECT_TRUE(Sizes(root_ / "t").empty());
}

TEST_F(StoreContract, ReaderNeverMixesTwoVersions) {
  const Location file = root_ / "changing";
  store_.Put(file, std::string(1 << 20, 'a'));
  const auto input = store_.Open(file);
  store_.Replace(file, std::string(1 << 20, 'b'));
  std::string first(1, '\0');
  try {
    input->ReadAt(0, first);
    EXPECT_EQ(first, "a");
  } catch (const Error& error) {
    EXPECT_TRUE(std::string_view(error.what()).contains("it was replaced")) << error.what();
  }
}

TEST_F(StoreContract, ManyFilesAreListedOnceAndDeleted) {
  constexpr size_t kFiles = 1010;
  ParallelFor(kFiles, 8, [&](size_t i) { store_.Put(root_ / "t" / std::to_string(i), ""); });
  store_.Put(root_ / "t2/kept", "");
  EXPECT_EQ(Sizes(root_ / "t").size(), kFiles);
  store_.DeleteAll(root_ / "t");
  EXPECT_TRUE(Sizes(root_ / "t").empty());
  EXPECT_TRUE(store_.Exists(root_ / "t2/kept"));
}

}  // namespace
}  // namespace tarn::test
