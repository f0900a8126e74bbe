#include <gtest/gtest.h>

#include "tarn/base/crypto/scratch_file.h"
#include "tarn/storage/azure/azure_settings.h"
#include "tarn/storage/encryption/gcm_stream.h"
#include "tarn/storage/pending_files.h"
#include "tarn/storage/s3/token_service.h"
#include "tests/support/expectations.h"
#include "tests/support/warehouse.h"

namespace tarn::test {
namespace {

TEST(Location, SpellingsOfOneFileAreEqual) {
  for (const char* text : {"/wh/t", "file:/wh/t", "file:///wh/t", "/wh/t/", "/wh//x/../t"}) {
    EXPECT_EQ(Location(text).uri(), "file:///wh/t") << text;
  }
  EXPECT_EQ(Location("s3a://bucket/key/").uri(), "s3://bucket/key");
  EXPECT_EQ(Location("wh").path(), (std::filesystem::current_path() / "wh").string());
  EXPECT_TRUE(Fails([] { std::ignore = Location(""); }, ErrorKind::kInvalidInput));
}

TEST(Location, SpellingsOfOneBlobAreEqual) {
  for (const char* text :
       {"abfss://c@acct.dfs.core.windows.net/A/b", "abfs://c@ACCT.dfs.core.windows.net/A/b/",
        "wasbs://c@acct.blob.core.windows.net/A/b", "az://acct.blob.core.windows.net/c/A/b", "az://c@acct/A/b"}) {
    EXPECT_EQ(Location(text).uri(), "abfss://c@acct.dfs.core.windows.net/A/b") << text;
    EXPECT_EQ(Location(text).key(), "A/b");
  }
}

TEST(AzureSettings, NoCredentialGoesToAnotherHost) {
  EXPECT_EQ(AzureSettings().EndpointOf("a.dfs.core.chinacloudapi.cn"), "https://a.blob.core.chinacloudapi.cn");
  for (const char* host :
       {"a.dfs.example.com", "a.dfs.core.windows.net.example.com", "example:1#.dfs.core.windows.net"})
    EXPECT_TRUE(Fails([&] { std::ignore = AzureSettings().EndpointOf(host); }, ErrorKind::kUnsupported, {host}));
}

TEST(GcmStream, AnyRangeIsReadAndAnyChangeIsNoticed) {
  constexpr uint32_t kBlockBytes = 16;
  Warehouse warehouse;
  ObjectStore& store = warehouse.store();
  for (const size_t size : {0, 1, 16, 40, 48}) {
    const std::string clear = RandomBytes(size);
    const Location file = warehouse.root() / std::to_string(size);
    FileKey key{RandomBytes(24), "prefix"};
    const auto output = EncryptStream(store.Create(file), key, kBlockBytes);
    output->Write(clear);
    output->Close();
    const std::string stored = store.Read(file, 1000);
    key.file_length = stored.size();
    const auto open = [&] { return DecryptStream(store.Open(file), key, "the file", kBlockBytes); };
    for (size_t offset = 0; offset < size; ++offset) {
      std::string part((size - offset + 1) / 2, '\0');
      open()->ReadAt(offset, part);
      EXPECT_EQ(part, clear.substr(offset, part.size()));
    }
    for (size_t place = 0; place < stored.size() && size > 0; ++place) {
      std::string flipped = stored;
      flipped[place] ^= 1;
      for (const std::string& changed : {flipped, stored.substr(0, place)}) {
        store.Replace(file, changed);
        EXPECT_TRUE(Fails([&] { std::ignore = ReadAll(*open(), file, 1000); }, ErrorKind::kCorrupt, {"the file"}));
      }
    }
  }
}

TEST(ScratchFile, ReadsBackWhatItHasEncrypted) {
  const std::string bytes = RandomBytes(200'003);
  ScratchFile file;
  for (size_t offset = 0; offset < bytes.size(); offset += 70'001)
    file.Append(std::string_view(bytes).substr(offset, 70'001));
  for (const size_t offset : {0, 7, 65'530, 131'072, 196'000}) {
    std::string part(4003, '\0');
    file.ReadAt(offset, part);
    EXPECT_TRUE(part == bytes.substr(offset, part.size())) << offset;
  }
}

TEST(Location, PathsAreNotDecoded) {
  const Location file = Location("/wh") / "p=a+b%2Fc/f 1#?.parquet";
  EXPECT_EQ(file.name(), "f 1#?.parquet");
  EXPECT_EQ(file.Parent().path(), "/wh/p=a+b%2Fc");
}

TEST(Location, ContainsRespectsComponents) {
  const Location folder("/wh/test");
  EXPECT_TRUE(folder.Contains(folder));
  EXPECT_TRUE(folder.Contains(Location("file:/wh/test/data/f")));
  EXPECT_FALSE(folder.Contains(Location("/wh/test2")));
  EXPECT_FALSE(folder.Contains(Location("/wh/test/../other")));
  EXPECT_TRUE(Location("/").Contains(folder));
}

TEST(PendingFiles, OnlyKeptFilesSurvive) {
  Warehouse warehouse;
  const Location kept = warehouse.root() / "a/kept";
  {
    PendingFiles pending(warehouse.store());
    pending.Put(kept, "x");
    pending.Keep();
    pending.Put(warehouse.root() / "a/dropped", "x");
  }
  EXPECT_EQ(warehouse.Files(), std::set{kept.path()});
}

TEST(TokenService, EachPartitionHasItsOwnHost) {
  const AwsAccount account([] { return AwsKeys(); }, "");
  EXPECT_EQ(TokenService(account, "", "eu-west-1").endpoint(), "https://sts.eu-west-1.amazonaws.com");
  EXPECT_EQ(TokenService(account, "", "cn-north-1").endpoint(), "https://sts.cn-north-1.amazonaws.com.cn");
}

}  // namespace
}  // namespace tarn::test
