#include "tarn/server/workers/worker_process.h"

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>

#include "tarn/base/digest.h"
#include "tarn/base/json.h"
#include "tarn/base/scratch.h"
#include "tarn/base/text.h"
#include "tarn/catalog/rest/token_properties.h"
#include "tarn/index/index_folder.h"
#include "tarn/server/workers/sandbox.h"
#include "tarn/server/workers/worker_protocol.h"
#include "tarn/storage/disk_cache.h"
#include "tarn/storage/user_folders.h"

namespace tarn {
namespace {

using std::chrono::steady_clock;

/// A worker's environment variables, none of which leads the AWS SDK to a credential.
std::vector<std::string> VariablesFor(const std::string& folder) {
  std::vector<std::string> variables = {"TMPDIR=" + folder,
                                        "HOME=" + folder,
                                        "XDG_CACHE_HOME=" + UserCacheFolder().native(),
                                        "AWS_EC2_METADATA_DISABLED=true",
                                        "AWS_CONFIG_FILE=/dev/null",
                                        "AWS_SHARED_CREDENTIALS_FILE=/dev/null"};
  for (const char* name : {"LD_LIBRARY_PATH", "TZ", "SSL_CERT_FILE", "AWS_CA_BUNDLE"}) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe)
    if (const char* value = std::getenv(name)) variables.push_back(Format("{}={}", name, value));
  }
  return variables;
}

uint16_t PortOf(const std::string& url) {
  const std::string authority = Split(url + "//", '/').at(2);
  const auto port = ParseNumber<uint16_t>(authority.substr(authority.rfind(':') + 1));
  return port.value_or(url.starts_with("http:") ? 80 : 443);
}

}  // namespace

void WorkerOptions::DivideMemory(size_t memory_limit) {
  constexpr size_t kLeastBytes = size_t{64} << 20;
  constexpr size_t kUsualBytes = size_t{2} << 30;
  budget_bytes = memory::kSqlWorkers.Of(memory_limit);
  // Room for four workers is enough that no principal can hold up the others.
  if (memory_bytes == 0)
    memory_bytes = std::min(std::max(budget_bytes / 4, kLeastBytes + kOverheadBytes) - kOverheadBytes, kUsualBytes);
  budget_bytes = std::max(budget_bytes, memory_bytes + kOverheadBytes);
}

std::string SqlCaller::Key() const {
  return served->settings.name + (is_server ? '\n' : ' ') +
         JoinEach(caller->roles(), " ", [](const Caller::Role& role) { return role.principal.id; });
}

Worker::Worker(const WorkerOptions& options, const std::string& catalog_uri, const SqlCaller& caller)
    : Worker(options, catalog_uri, caller, Channel::Pair()) {}

Worker::Worker(const WorkerOptions& options, const std::string& catalog_uri, const SqlCaller& caller,
               std::pair<Channel, Channel> control)
    : options_(options),
      folder_(ScratchRoot() / "tarn-sql-XXXXXX"),
      // No principal's worker can so read what another's has cached, or change it.
      disk_cache_folder_(DiskCacheFolder(caller.served->settings.name + ' ' + caller.caller->self().id)),
      control_(std::move(control.first)) {
  ActFor(caller);
  auto [our_files, their_files] = Channel::Pair();
  files_ = std::make_shared<FileBroker>(std::move(our_files), options.disk_cache_bytes);
  Sandbox sandbox{.ports = {PortOf(catalog_uri)}};
  Properties storage = caller.served->ClientDefaults();
  bool uses_network = false;
  for (const Location& root : caller.served->location_policy.roots()) {
    if (root.is_local()) continue;
    constexpr uint16_t kDnsPort = 53;
    const std::string endpoint = root.scheme() == kS3Scheme ? storage["s3.endpoint"] : TokenIn(storage, root).endpoint;
    sandbox.ports.append_range(std::array{PortOf(endpoint), kDnsPort});
    uses_network = true;
    sandbox.readable = TrustedCertificatePaths();
    sandbox.readable.append_range(std::array{Variable("SSL_CERT_FILE"), Variable("AWS_CA_BUNDLE")});
  }
  if (mkdtemp(folder_.data()) == nullptr) throw Error(ErrorKind::kIo, "cannot make the folder {}", folder_);
  sandbox.scratch_folder = folder_;
  process_ = SpawnInSandbox(sandbox, options.program, {"tarn", worker::kCommand}, VariablesFor(folder_),
                            control.second.socket());
  const std::string ticket = SystemRandom().Uuid() + SystemRandom().Uuid();
  ticket_digest_ = Sha256(ticket);
  const Json settings = {{"catalog", catalog_uri},
                         {"warehouse", caller.served->settings.name},
                         {"ticket", ticket},
                         {"threads", options.threads},
                         {"memory", options.memory_bytes},
                         {"seconds", options.time_limit.count()},
                         {"index_folder", options.index_folder},
                         {"disk_cache_folder", disk_cache_folder_},
                         {"disk_cache_bytes", options.disk_cache_bytes},
                         {"uses_network", uses_network}};
  control_.Send(worker::kRequest, settings.dump());
  control_.SendDescriptor(their_files.socket());
}

// NOLINTNEXTLINE(bugprone-exception-escape): only a lack of memory could throw
Worker::~Worker() { End(); }

// The worker gets time to roll back its open transactions, and so delete their files, before it is killed.
void Worker::End() {
  if (was_ended_.exchange(true)) return;
  std::unique_lock lock(mutex_);
  for (const auto& each : sessions_) {
    if (const auto session = each.lock()) session->channel.Close();
  }
  lock.unlock();
  shutdown(control_.socket(), SHUT_WR);
  std::ignore = control_.Await(worker::kTimeToRollBack);
  kill(process_, SIGKILL);
  waitpid(process_, nullptr, 0);
  std::error_code harmless;
  std::filesystem::remove_all(folder_, harmless);
}

void Worker::Kill() const {
  if (!was_ended_) kill(process_, SIGKILL);
}

size_t Worker::MeasureMemory() const {
  size_t resident = 0;
  size_t shared = 0;
  std::ifstream(Format("/proc/{}/statm", process_)) >> resident >> resident >> shared;
  return (resident - shared) * sysconf(_SC_PAGESIZE);
}

void Worker::ActFor(const SqlCaller& caller) {
  const std::scoped_lock lock(mutex_);
  token_ = caller.token;
  address_ = caller.address;
}

void Worker::AttachToken(HttpRequest& request) {
  const std::scoped_lock lock(mutex_);
  request.headers["authorization"] = "Bearer " + token_;
  request.peer = address_;
  request.is_from_worker = true;
  request.open_to_worker = [files = files_, &root = options_.index_folder, cache = disk_cache_folder_](
                               const std::string& uri, bool may_write) {
    const Location folder(uri);
    files->Allow(folder.is_local() ? folder : Location(cache), may_write || !folder.is_local());
    files->Allow(Location(IndexFolderOf(folder, root).native()), may_write);
  };
}

std::shared_ptr<WorkerSession> Worker::OpenSession() {
  auto [ours, theirs] = Channel::Pair();
  control_.SendDescriptor(theirs.socket());
  auto session = std::make_shared<WorkerSession>(std::move(ours));
  const std::scoped_lock lock(mutex_);
  sessions_.emplace_back(session);
  return session;
}

size_t Worker::session_count() {
  const std::scoped_lock lock(mutex_);
  std::erase_if(sessions_, [](const auto& session) { return session.expired(); });
  return sessions_.size();
}

bool Worker::has_pinned_session() {
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(sessions_, [](const auto& each) {
    const auto session = each.lock();
    return session && session->is_pinned && !session->channel.is_closed();
  });
}

// A transaction that has just ended may still be deleting its files, so each round acts on what the one before it saw.
void Worker::WithdrawOldFolders() {
  const Time now = steady_clock::now();
  const std::scoped_lock lock(mutex_);
  if (now < last_withdrawal_ + worker::kTimeToRollBack) return;
  last_withdrawal_ = now;
  Time oldest = now;
  for (const auto& each : sessions_) {
    if (const auto session = each.lock(); session && !session->channel.is_closed())
      oldest = std::min(oldest, session->busy_since.load());
  }
  files_->WithdrawBefore(std::exchange(oldest_transaction_then_, oldest));
}

}  // namespace tarn
