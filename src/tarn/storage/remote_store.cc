#include "tarn/storage/remote_store.h"

#include <algorithm>
#include <deque>
#include <ranges>

#include "tarn/base/error.h"
#include "tarn/storage/azure/azure_client.h"
#include "tarn/storage/delegation.h"
#include "tarn/storage/gcs/gcs_client.h"
#include "tarn/storage/s3/s3_client.h"

namespace tarn {
namespace {

constexpr uint64_t kTailBytes = 512 << 10;
/// S3 takes the fewest parts: 10,000, each but the last of 5 MiB or more. Ours grow by this much each thousand, to 430
/// GiB in all.
constexpr size_t kPartBytes = 8 << 20;
constexpr size_t kPartsPerSize = 1000;
/// A larger file is not left to upload in the background, where its bytes would add up with those of others.
constexpr size_t kMaxLaterBytes = 1 << 20;

}  // namespace

/// A download or upload that yields a file's tail. Everyone who opens the file in the meantime shares the transfer.
struct RemoteStore::Transfer {
  TailPtr tail;
  std::unique_ptr<Task> task;
};

class RemoteStore::Output final : public OutputFile {
 public:
  Output(RemoteStore& store, ObjectUpload upload) : store_(store), upload_(std::move(upload)) {}

  void Write(std::string_view bytes) override {
    while (!bytes.empty()) {
      const size_t part_bytes = kPartBytes * (1 + (tags_.size() / kPartsPerSize));
      if (buffer_.size() == part_bytes) SendPart();
      const std::string_view taken = bytes.substr(0, part_bytes - buffer_.size());
      buffer_ += taken;
      bytes.remove_prefix(taken.size());
    }
  }

  void Close() override {
    if (!parts_) {
      std::ignore = store_.client(upload_.file)->Put(upload_, buffer_);
      return;
    }
    SendPart();
    for (const auto& part : in_flight_) part->Wait();
    parts_->Complete(std::vector(std::from_range, tags_));
  }

  std::shared_ptr<Task> CloseLater() override {
    if (parts_ || buffer_.size() > kMaxLaterBytes) return OutputFile::CloseLater();
    auto transfer = store_.Join(upload_.file, [&store = store_, upload = upload_, bytes = std::move(buffer_)] {
      return FileTail{bytes.size(), store.client(upload.file)->Put(upload, bytes), bytes};
    });
    return Task::Start([transfer = std::move(transfer)] { transfer->task->Wait(); });
  }

 private:
  void SendPart() {
    if (!parts_) {
      client_ = store_.client(upload_.file);
      parts_ = client_->BeginParts(upload_);
    }
    if (in_flight_.size() == parts_->parts_at_once()) {
      in_flight_.front()->Wait();
      in_flight_.pop_front();
    }
    std::string& tag = tags_.emplace_back();
    in_flight_.push_back(Task::Start([this, &tag, number = static_cast<int>(tags_.size()),
                                      bytes = std::exchange(buffer_, {})] { tag = parts_->PutPart(number, bytes); }));
  }

  RemoteStore& store_;
  ObjectUpload upload_;
  std::string buffer_;
  Client client_;
  std::unique_ptr<MultipartUpload> parts_;
  std::deque<std::string> tags_;
  std::deque<std::shared_ptr<Task>> in_flight_;
};

RemoteStore::RemoteStore(size_t memory_bytes, S3Settings settings, Clock& clock, Random& random)
    : settings_(std::move(settings)),
      clock_(clock),
      random_(random),
      budget_{.limit_bytes = memory_bytes / 4 * 3},
      tails_(memory_bytes / 4) {}

RemoteStore::~RemoteStore() = default;

void RemoteStore::Delegate(const Location& folder, const std::shared_ptr<Delegation>& delegation) {
  const std::scoped_lock lock(mutex_);
  if (delegation)
    delegations_[folder.uri()] = delegation;
  else
    delegations_.erase(folder.uri());
}

std::shared_ptr<Delegation> RemoteStore::DelegationOf(const Location& file) {
  const std::scoped_lock lock(mutex_);
  for (std::string_view folder = file.uri(); !delegations_.empty() && folder.contains('/');
       folder = folder.substr(0, folder.rfind('/'))) {
    if (const auto found = delegations_.find(folder); found != delegations_.end()) return found->second;
  }
  return nullptr;
}

RemoteStore::Client RemoteStore::client(const Location& file, const std::shared_ptr<Delegation>& delegation) {
  const S3Settings settings = delegation && file.scheme() == kS3Scheme ? delegation->settings() : settings_;
  const std::scoped_lock lock(mutex_);
  // A client keeps its delegation alive, so no other delegation can reuse that address while the client is cached.
  const std::string key = Format("{} {} {}", file.scheme(), file.host(), static_cast<void*>(delegation.get()));
  if (Client found = delegation ? delegated_clients_.Find(key) : own_clients_[key]) return found;
  Client made;
  if (file.scheme() == kAzureScheme)
    made = OpenAzure(file.host(), delegation, clock_, random_);
  else if (file.scheme() == kGcsScheme)
    made = OpenGcs(delegation, clock_, random_);
  else
    made = std::make_shared<const S3Client>(settings, delegation, clock_, random_);
  if (delegation)
    delegated_clients_.Insert(key, made, 1);
  else
    own_clients_[key] = made;
  return made;
}

S3Settings RemoteStore::ResolvedSettings(const std::string& bucket) {
  const auto s3 = std::static_pointer_cast<const S3Client>(client(Location("s3://" + bucket), nullptr));
  S3Settings settings = s3->settings();
  if (!bucket.empty()) settings.region = s3->RegionOf(bucket);
  return settings;
}

std::shared_ptr<RemoteStore::Transfer> RemoteStore::Join(const Location& file, std::function<FileTail()> work) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(transfers_, [](const auto& entry) { return entry.second.expired(); });
  if (auto running = transfers_[file.uri()].lock()) return running;

  auto transfer = std::make_shared<Transfer>();
  transfer->task = std::make_unique<Task>([this, &tail = transfer->tail, uri = file.uri(), work = std::move(work)] {
    tail = std::make_shared<const FileTail>(work());
    tails_.Insert(uri, tail, sizeof(FileTail) + uri.size() + tail->bytes.size());
  });
  transfers_[file.uri()] = transfer;
  return transfer;
}

std::unique_ptr<InputFile> RemoteStore::Reader(const Location& file, TailPtr tail) {
  auto fetch = [this, file, version = tail->version](ByteRange range) {
    return client(file)->GetRange(file, version, range);
  };
  return std::make_unique<RemoteInput>(file.uri(), std::move(tail), std::move(fetch), budget_);
}

std::unique_ptr<InputFile> RemoteStore::Open(const Location& file) {
  auto tail = std::make_shared<const FileTail>(client(file)->GetTail(file, kTailBytes));
  if (const TailPtr cached = tails_.Find(file.uri()); cached && cached->version != tail->version)
    tails_.Erase(file.uri());
  return Reader(file, std::move(tail));
}

std::unique_ptr<InputFile> RemoteStore::OpenImmutable(const Location& file) {
  if (TailPtr cached = tails_.Find(file.uri())) return Reader(file, std::move(cached));
  const auto transfer = Join(file, [this, file] { return client(file)->GetTail(file, kTailBytes); });
  transfer->task->Wait();
  return Reader(file, transfer->tail);
}

void RemoteStore::CheckWritable(const Location& file) {
  if (const auto delegation = DelegationOf(file); delegation && !delegation->WriteRefusal().empty())
    throw Error(ErrorKind::kForbidden, "{}", delegation->WriteRefusal());
}

std::unique_ptr<OutputFile> RemoteStore::Create(const Location& file) {
  CheckWritable(file);
  return std::make_unique<Output>(*this, ObjectUpload{file, random_.Uuid()});
}

std::unique_ptr<OutputFile> RemoteStore::Overwrite(const Location& file) {
  CheckWritable(file);
  return std::make_unique<Output>(*this, ObjectUpload{.file = file, .token = random_.Uuid(), .overwrites = true});
}

void RemoteStore::PutIfAbsent(const Location& file, std::string_view bytes) {
  CheckWritable(file);
  std::ignore = client(file)->Put({file, random_.Uuid()}, bytes);
}

void RemoteStore::DeleteOldVersions(const Location& folder, const Location& new_file) {
  try {
    client(folder)->DeleteOldVersions(folder);
  } catch (const Error& error) {
    // Most credentials may not list versions, which matters only if there are any.
    if (client(new_file)->KeepsVersions(new_file))
      throw Error(ErrorKind::kForbidden,
                  "the bucket keeps old versions of the files in {}, and only a credential that may list and delete "
                  "those can remove them: {}",
                  folder.uri(), error.what());
  }
}

void RemoteStore::DeleteEmptyFolders(const Location& folder) { client(folder)->DeleteEmptyFolders(folder); }

void RemoteStore::Replace(const Location& file, std::string_view bytes) {
  std::ignore = client(file)->Put({.file = file, .token = random_.Uuid(), .overwrites = true}, bytes);
}

void RemoteStore::Delete(std::span<const Location> files) {
  const auto same_bucket = [this](const Location& a, const Location& b) {
    return a.scheme() == b.scheme() && a.bucket() == b.bucket() && DelegationOf(a) == DelegationOf(b);
  };
  for (const auto& bucket : files | std::views::chunk_by(same_bucket)) {
    for (const auto& batch : bucket | std::views::chunk(StoreClient::kMaxDeletes)) client(batch.front())->Delete(batch);
  }
}

void RemoteStore::List(const Location& folder, const std::function<bool(const StoredObject&)>& visit) {
  StoreClient::Page page = client(folder)->List(folder, "");
  while (std::ranges::all_of(page.files, visit) && !page.next.empty()) page = client(folder)->List(folder, page.next);
}

}  // namespace tarn
