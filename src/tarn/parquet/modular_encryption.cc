#include "tarn/parquet/modular_encryption.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <map>
#include <mutex>

#include "tarn/avro/decoder.h"
#include "tarn/avro/encoder.h"
#include "tarn/base/crypto/aes.h"
#include "tarn/base/error.h"
#include "tarn/storage/encryption/gcm_stream.h"

namespace tarn {
namespace {

enum class Module : uint8_t { kFooter = 0, kDataPage = 2, kDictionaryPage = 3, kDataHeader = 4, kDictionaryHeader = 5 };

constexpr size_t kLengthBytes = sizeof(uint32_t);
constexpr size_t kModuleOverheadBytes = kLengthBytes + kGcmOverheadBytes;

[[noreturn]] void FailOnModule() { FailToDecrypt("it"); }

std::string AadOf(const ParquetCipher& cipher, Module module) { return cipher.file_aad + static_cast<char>(module); }

std::string AadOf(const ParquetCipher& cipher, PagePlace place, Module of_data, Module of_dictionary) {
  if (std::max({place.row_group, place.column, place.page}) > kMaxParquetOrdinal)
    throw Error(ErrorKind::kUnsupported,
                "an encrypted Parquet file has at most {} columns, and pages in a chunk; use fewer, or larger pages",
                kMaxParquetOrdinal);
  std::string aad = AadOf(cipher, place.page == PagePlace::kDictionary ? of_dictionary : of_data);
  for (const int ordinal : {place.row_group, place.column, place.page}) {
    if (ordinal >= 0) aad.append(reinterpret_cast<const char*>(&ordinal), sizeof(int16_t));
  }
  return aad;
}

void AppendModule(const ParquetCipher& cipher, std::string_view aad, std::string_view clear, std::string& out) {
  const auto length = static_cast<uint32_t>(clear.size() + kGcmOverheadBytes);
  out.append(reinterpret_cast<const char*>(&length), sizeof length);
  EncryptGcm(cipher.key, aad, clear, out);
}

/// Removes a module from the front of `bytes`, and returns its message.
std::string_view TakeModule(std::string_view& bytes) {
  uint32_t length = 0;
  bytes.copy(reinterpret_cast<char*>(&length), sizeof length);
  if (length < kGcmOverheadBytes || kLengthBytes + length > bytes.size()) FailOnModule();
  return std::exchange(bytes, bytes.substr(kLengthBytes + length)).substr(kLengthBytes, length);
}

/// Skips the remaining fields of a struct in Thrift's compact encoding, which writes an integer as Avro does.
void SkipFields(avro::Decoder& in) {
  enum Type : uint8_t { kTrue = 1, kFalse = 2, kInt32 = 5, kInt64 = 6, kBinary = 8, kStruct = 12 };
  for (int depth = 1; depth > 0;) {
    const auto start = static_cast<uint8_t>(in.Fixed(1)[0]);
    if (start != 0 && start >> 4 == 0) in.Long();  // The field's id.
    switch (start & 0xF) {
      case 0: --depth; break;
      case kStruct: ++depth; break;
      case kTrue:
      case kFalse: break;
      case kInt32:
      case kInt64: in.Long(); break;
      case kBinary: {
        // A length has no sign, so Avro's treatment of one is undone.
        const int64_t number = in.Long();
        in.Fixed(static_cast<uint64_t>(number) << 1 ^ static_cast<uint64_t>(number >> 63));
        break;
      }
      default: throw Error(ErrorKind::kUnsupported, "a page's header has a field of an unusual type");
    }
  }
}

/// A page's header, cut around its third field, which is the stored size of its body.
struct SplitHeader {
  /// `bytes` may go on after the header. In Java's files, they go on with zeros.
  explicit SplitHeader(std::string_view bytes) {
    constexpr std::string_view kNextInteger = "\x15";
    avro::Decoder in(bytes);
    for (int field = 0; field < 3; ++field) {
      if (in.Fixed(1) != kNextInteger) throw Error(ErrorKind::kUnsupported, "a page's header has an unusual order");
      before = bytes.substr(0, bytes.size() - in.remaining());
      body_bytes = in.Long();
    }
    after = bytes.substr(bytes.size() - in.remaining());
    SkipFields(in);
    after.remove_suffix(in.remaining());
  }

  [[nodiscard]] std::string With(size_t new_body_bytes) const {
    avro::Encoder out;
    out.Fixed(before);
    out.Long(static_cast<int64_t>(new_body_bytes));
    out.Fixed(after);
    return std::move(out.bytes());
  }

  std::string_view before;
  size_t body_bytes = 0;
  std::string_view after;
};

/// Lengthens `header` to `size` with a binary field of an id that Parquet does not have, which readers skip.
void Pad(std::string& header, size_t size) {
  constexpr int kLengthDigits = 4;
  std::string field = "\x08\xfe\x7f";
  const size_t padding = size - header.size() - field.size() - kLengthDigits;
  for (int digit = 0; digit < kLengthDigits; ++digit)
    field += static_cast<char>(((padding >> (7 * digit)) & 0x7F) | (digit + 1 < kLengthDigits ? 0x80 : 0));
  header.insert(header.size() - 1, field.append(padding, '\0'));
}

class DecryptedParquet final : public InputFile {
 public:
  DecryptedParquet(std::unique_ptr<InputFile> file, std::shared_ptr<const DecryptedFooter> footer)
      : file_(std::move(file)), footer_(std::move(footer)) {}

  [[nodiscard]] uint64_t size() const override { return footer_->offset + footer_->tail.size(); }
  [[nodiscard]] std::string version() const override { return file_->version() + footer_->cipher.file_aad; }
  Lease Prefetch(std::vector<ByteRange> ranges, Need need) override { return file_->Prefetch(std::move(ranges), need); }

  void ReadAt(uint64_t offset, std::span<char> buffer) override {
    if (offset > size() || buffer.size() > size() - offset)
      throw Error(ErrorKind::kCorrupt, "it is cut short: it has no byte {}", std::max(offset, size()));
    while (!buffer.empty()) {
      const size_t count = BytesFrom(offset).copy(buffer.data(), buffer.size());
      buffer = buffer.subspan(count);
      offset += count;
    }
  }

 private:
  using Chunk = DecryptedFooter::Chunk;

  /// A reader asks for a page's header and then its body, so each thread keeps the last page that it decrypted.
  struct LastPage {
    uint64_t reader = 0;
    uint64_t offset = 0;
    std::string modules;
    std::string page;
  };

  /// Returns at least one byte.
  std::string_view BytesFrom(uint64_t offset) {
    thread_local LastPage last;
    if (offset >= footer_->offset) return std::string_view(footer_->tail).substr(offset - footer_->offset);
    if (offset < kParquetMagic.size()) return kParquetMagic.substr(offset);
    if (last.reader != id_ || offset < last.offset || offset >= last.offset + last.page.size()) {
      const auto chunk =
          std::ranges::upper_bound(footer_->chunks, offset, {}, [](const Chunk& it) { return it.range.end; });
      // What lies between chunks, such as an index, is hidden.
      if (chunk == footer_->chunks.end() || offset < chunk->range.begin) return {"\0", 1};
      const auto [range, place] = FindPage(*chunk, offset);
      last.reader = 0;
      last.modules.resize(range.size());
      file_->ReadAt(range.begin, last.modules);
      footer_->cipher.DecryptPage(last.modules, place, last.page);
      last.reader = id_;
      last.offset = range.begin;
    }
    return std::string_view(last.page).substr(offset - last.offset);
  }

  /// Only the lengths of the modules before it tell where a page starts, so each chunk is walked once.
  std::pair<ByteRange, PagePlace> FindPage(const Chunk& chunk, uint64_t offset) {
    std::unique_lock lock(mutex_);
    std::vector<uint64_t>& starts = page_starts_.try_emplace(&chunk, 1, chunk.range.begin).first->second;
    while (starts.back() <= offset) {
      const uint64_t start = starts.back();
      lock.unlock();
      if (start == kParquetMagic.size()) CheckMagic();
      const uint64_t end = EndOfModule(chunk, EndOfModule(chunk, start));
      lock.lock();
      if (starts.back() == start) starts.push_back(end);
    }
    const auto next = std::ranges::upper_bound(starts, offset);
    PagePlace place = chunk.first_page;
    place.page += static_cast<int>(next - starts.begin() - 1);
    return {{*std::prev(next), *next}, place};
  }

  uint64_t EndOfModule(const Chunk& chunk, uint64_t start) {
    uint32_t length = 0;
    file_->ReadAt(start, {reinterpret_cast<char*>(&length), sizeof length});
    if (start + kLengthBytes + length > chunk.range.end) FailOnModule();
    return start + kLengthBytes + length;
  }

  void CheckMagic() {
    std::string magic(kEncryptedParquetMagic.size(), '\0');
    file_->ReadAt(0, magic);
    if (magic != kEncryptedParquetMagic) FailOnModule();
  }

  static inline std::atomic<uint64_t> readers = 0;

  std::unique_ptr<InputFile> file_;
  std::shared_ptr<const DecryptedFooter> footer_;
  uint64_t id_ = ++readers;
  std::mutex mutex_;
  std::map<const Chunk*, std::vector<uint64_t>> page_starts_;
};

}  // namespace

void ParquetCipher::EncryptPage(std::string_view page, PagePlace place, std::string& out) const {
  const SplitHeader header(page);
  const std::string_view body = page.substr(page.size() - header.body_bytes);
  AppendModule(*this, AadOf(*this, place, Module::kDataHeader, Module::kDictionaryHeader),
               header.With(body.size() + kModuleOverheadBytes), out);
  AppendModule(*this, AadOf(*this, place, Module::kDataPage, Module::kDictionaryPage), body, out);
}

void ParquetCipher::DecryptPage(std::string_view modules, PagePlace place, std::string& page) const {
  page.resize(modules.size());
  const auto stored_header =
      DecryptGcm(key, AadOf(*this, place, Module::kDataHeader, Module::kDictionaryHeader), TakeModule(modules));
  const std::string_view message = TakeModule(modules);
  const std::span<char> body = std::span(page).last(message.size() - kGcmOverheadBytes);
  if (!stored_header ||
      !DecryptGcm(key, AadOf(*this, place, Module::kDataPage, Module::kDictionaryPage), message, body))
    FailOnModule();
  std::string header = SplitHeader(*stored_header).With(body.size());
  Pad(header, page.size() - body.size());
  std::ranges::copy(header, page.begin());
}

std::string ParquetCipher::EncryptFooter(std::string_view footer) const {
  std::string module;
  AppendModule(*this, AadOf(*this, Module::kFooter), footer, module);
  return module;
}

std::string ParquetCipher::DecryptFooter(std::string_view module) const {
  auto footer = DecryptGcm(key, AadOf(*this, Module::kFooter), TakeModule(module));
  if (!footer) FailOnModule();
  return *std::move(footer);
}

std::unique_ptr<InputFile> DecryptParquet(std::unique_ptr<InputFile> file,
                                          std::shared_ptr<const DecryptedFooter> footer) {
  return std::make_unique<DecryptedParquet>(std::move(file), std::move(footer));
}

}  // namespace tarn
