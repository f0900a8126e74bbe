#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

namespace tarn {

/// A part of the memory limit: one `divisor`-th of it, but at most `most_bytes`.
struct MemoryShare {
  size_t divisor;
  size_t most_bytes = SIZE_MAX;

  /// The share in bytes, or each thread's part of it. The cap applies to each thread.
  [[nodiscard]] constexpr size_t Of(size_t limit, size_t threads = 1) const {
    return std::min(limit / divisor / threads, most_bytes);
  }
};

/// How the memory limit is divided. Every cache and large buffer takes its size from here.
namespace memory {

/// This share is withheld from DuckDB. All of the process's caches together stay within it; see CacheBudget.
inline constexpr MemoryShare kCaches{8};
/// In a server, all the SQL workers together. The rest is for the server itself, its maintenance and the page cache.
inline constexpr MemoryShare kSqlWorkers{2};
/// Bytes read ahead from object stores, and the cached tails (such as Parquet footers) of their files.
inline constexpr MemoryShare kObjectStore{8, size_t{256} << 20};

// The remaining shares are fractions of DuckDB's memory. An operation holds a share only while it runs, and spills or
// commits when the share is full. Operations that run at once get less; see MemoryPool.

/// The parsed footers of Parquet files. They count towards kCaches too.
inline constexpr MemoryShare kParquetFooters{16};
/// The decoded columns that queries come back to. They give way to any query that needs the memory.
inline constexpr MemoryShare kDecodedColumns{2, size_t{4} << 30};
/// The row groups that a load is reading. A sort leaves this much free for them.
inline constexpr MemoryShare kInputPages{3};
/// The batches of rows that the threads of a sort hold while they merge.
inline constexpr MemoryShare kSortBatches{2};
/// The rows that wait to be encoded as Parquet. Encoding them takes as much again.
inline constexpr MemoryShare kWriteBuffers{12, size_t{128} << 20};
/// The keys of equality deletes that a scan holds in a hash table.
inline constexpr MemoryShare kEqualityDeletes{4};
/// The entries of the key index that are sorted before they are written.
inline constexpr MemoryShare kIndexEntries{8, size_t{96} << 20};
/// The records of an upsert. The rows that they merge with take about as much again.
inline constexpr MemoryShare kUpsertRecords{8, size_t{512} << 20};
/// The text of an ingest's batch. Its rows take about as much again.
inline constexpr MemoryShare kIngestBatch{8, size_t{256} << 20};
/// The changes that a replication has read and not yet committed.
inline constexpr MemoryShare kReplicationBatch{8, size_t{64} << 20};
/// The messages of a database's log that have arrived and not yet been read.
inline constexpr MemoryShare kLogQueue{16, size_t{64} << 20};

}  // namespace memory

/// The memory that the running operations of one SQL engine hold in buffers of their own. Thread-safe.
class MemoryPool {
 public:
  /// Bytes for each thread, which go back to the pool with the last copy.
  using Grant = std::shared_ptr<const size_t>;

  /// Grants `share` of `limit`, or what other grants have left of the limit. So that every operation can go on, it
  /// grants at least an eighth of the share.
  [[nodiscard]] Grant Draw(size_t limit, const MemoryShare& share, size_t threads = 1);

 private:
  std::shared_ptr<std::atomic<size_t>> drawn_ = std::make_shared<std::atomic<size_t>>(0);
};

/// While a CacheBudget lives, the process's caches may together hold the kCaches share of `memory_limit`. The budgets
/// of several instances in one process add up. With no budget, each cache is bounded only by its own capacity.
class CacheBudget {
 public:
  explicit CacheBudget(size_t memory_limit);
  CacheBudget(const CacheBudget&) = delete;
  CacheBudget& operator=(const CacheBudget&) = delete;
  ~CacheBudget();

 private:
  size_t bytes_;
};

/// What a CacheBudget needs of a cache. LruCache is the only implementation.
class BudgetedCache {
 public:
  BudgetedCache() = default;
  BudgetedCache(const BudgetedCache&) = delete;
  BudgetedCache& operator=(const BudgetedCache&) = delete;

 protected:
  ~BudgetedCache() = default;

  /// The derived class calls Register() at the end of its constructor and Unregister() at the start of its destructor.
  void Register();
  void Unregister();

  /// Evicts from the largest caches until all fit the budget. The caller must not hold its cache's lock.
  static void EnforceBudget();

 private:
  [[nodiscard]] virtual size_t used_bytes() const = 0;
  virtual std::shared_ptr<const void> EvictOldest() = 0;
};

}  // namespace tarn
