#include "tarn/worker/worker.h"

#include <sys/epoll.h>
#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <filesystem>
#include <fstream>
#include <list>
#include <thread>

#include "tarn/base/base64.h"
#include "tarn/base/json.h"
#include "tarn/base/text.h"
#include "tarn/catalog/rest/rest_catalog.h"
#include "tarn/catalog/rest/rest_session.h"
#include "tarn/server/workers/file_broker.h"
#include "tarn/server/workers/sandbox.h"
#include "tarn/server/workers/worker_protocol.h"
#include "tarn/storage/confined_store.h"
#include "tarn/storage/disk_cache.h"
#include "tarn/storage/routing_store.h"
#include "tarn/worker/worker_session.h"

namespace tarn {
namespace {

constexpr std::chrono::milliseconds kWatchPeriod{25};
constexpr std::chrono::milliseconds kIdlePeriod{60'000};

/// The server's sockets and files are none of a worker's business.
void DropInheritance() {
  ::closefrom(STDERR_FILENO + 1);
  std::filesystem::current_path(std::filesystem::temp_directory_path());
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
}

size_t ResidentBytes(std::ifstream& statm) {
  size_t pages = 0;
  statm.seekg(0) >> pages >> pages;
  return pages * sysconf(_SC_PAGESIZE);
}

/// A worker's sessions, of which only the busy ones have a thread.
class ServedSessions {
 public:
  explicit ServedSessions(const Channel& control) {
    epoll_event event{.events = EPOLLIN};
    epoll_ctl(epoll_, EPOLL_CTL_ADD, control.socket(), &event);
  }

  [[nodiscard]] bool is_busy() const { return busy_ > 0; }
  [[nodiscard]] bool empty() {
    const std::scoped_lock lock(mutex_);
    return sessions_.empty();
  }

  template <typename... Args>
  void Add(Args&&... args) {
    const std::scoped_lock lock(mutex_);
    AwaitRequest(sessions_.emplace_back(std::forward<Args>(args)...), EPOLL_CTL_ADD);
  }

  /// Waits a while for a session to get a request. Returns whether the control channel has something to read instead.
  bool Step() {
    epoll_event event{};
    const bool has_event =
        epoll_wait(epoll_, &event, 1, static_cast<int>((is_busy() ? kWatchPeriod : kIdlePeriod).count())) > 0;
    if (auto* session = static_cast<ServedSession*>(event.data.ptr)) {
      ++busy_;
      std::thread([this, session] { Serve(*session); }).detach();
    }
    if (const auto now = std::chrono::steady_clock::now(); now >= last_watch_ + kWatchPeriod) {
      last_watch_ = now;
      const std::scoped_lock lock(mutex_);
      for (ServedSession& each : sessions_) each.Watch();
    }
    return has_event && event.data.ptr == nullptr;
  }

 private:
  void AwaitRequest(ServedSession& session, int operation) const {
    epoll_event event{.events = EPOLLIN | EPOLLONESHOT, .data = {.ptr = &session}};
    epoll_ctl(epoll_, operation, session.socket(), &event);
  }

  void Serve(ServedSession& session) {
    const bool goes_on = session.Serve();
    const std::scoped_lock lock(mutex_);
    if (goes_on)
      AwaitRequest(session, EPOLL_CTL_MOD);
    else
      sessions_.remove_if([&](const ServedSession& each) { return &each == &session; });
    --busy_;
  }

  int epoll_ = epoll_create1(EPOLL_CLOEXEC);
  std::atomic<int> busy_ = 0;
  std::chrono::steady_clock::time_point last_watch_;
  std::mutex mutex_;
  std::list<ServedSession> sessions_;
};

}  // namespace

void RunWorker() {
  DropInheritance();
  const Channel control(STDIN_FILENO);
  const Json settings = Json::parse(control.Receive().value_or(Channel::Frame()).bytes);
  RestrictSystemCalls(/*resolves_names=*/settings.at("uses_network"));
  BrokeredFiles files(Channel(control.ReceiveDescriptor()), std::filesystem::temp_directory_path());
  LocalFiles::Replace(files);
  std::ifstream statm("/proc/self/statm");
  const size_t memory_bytes = settings.at("memory");
  const CacheBudget cache_budget(memory_bytes);
  RoutingStore any_store(memory::kObjectStore.Of(memory_bytes));
  ConfinedStore store(any_store);
  const Environment environment{.store = store, .threads = settings.at("threads")};
  const auto catalog = OpenRestCatalog(
      {.uri = settings.at("catalog"), .warehouse = settings.at("warehouse"), .token = settings.at("ticket")},
      environment);
  environment.keys.WrapThrough([&server = *SessionOf(*catalog)](const std::string& master_id, std::string_view key) {
    const Json reply = ParseJson(server.Ask("tarn/wrap-key", {{"key-id", master_id}, {"key", ToBase64(key)}}));
    return FromBase64(reply.at("wrapped").get<std::string>()).value_or("");
  });
  SqlEngine engine(*catalog, environment, Format("{}B", memory_bytes), settings.at("index_folder"));
  engine.Confine();
  if (const uint64_t bytes = settings.at("disk_cache_bytes"); bytes > 0) {
    engine.UseDiskCache(std::make_shared<DiskCache>(settings.at("disk_cache_folder"), bytes,
                                                    [&](bool has_grown) { files.TrimDiskCache(has_grown); }));
  }

  // DuckDB does not count everything, such as one huge string.
  const size_t most_bytes = (memory_bytes / 2 * 3) + (size_t{256} << 20);
  const std::chrono::seconds time_limit(settings.at("seconds").get<int64_t>());
  // The server limits the sessions.
  ServedSessions sessions(control);
  while (true) {
    if (sessions.is_busy() && ResidentBytes(statm) > most_bytes) std::_Exit(EXIT_FAILURE);
    if (!sessions.Step()) continue;
    Channel channel(control.ReceiveDescriptor());
    if (channel.socket() < 0) break;
    sessions.Add(std::move(channel), engine, *catalog, time_limit);
  }
  // The server may be gone, so nobody else would end a session that is stuck.
  const auto deadline = std::chrono::steady_clock::now() + worker::kTimeToRollBack;
  while (!sessions.empty() && std::chrono::steady_clock::now() < deadline) {
    if (sessions.Step()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  std::_Exit(EXIT_SUCCESS);
}

}  // namespace tarn
