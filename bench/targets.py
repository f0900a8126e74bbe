"""What Tarn must reach. Each target is an upper limit, and a ratio is to the floor unless it says otherwise."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Target:
    what: str
    limit: float


LOAD_TIME = Target("time against the floor", 1.0)
LOAD_SIZE = Target("file size against the floor", 1.1)
PARTITIONED_LOAD_TIME = Target("time against the floor", 0.5)
LOAD_MEMORY = Target("peak memory in GiB", 1.0)
QUERIES_TIME = Target("total time against the floor", 0.9)
WORST_QUERY_TIME = Target("worst query's time against the floor", 2.0)
SCALING_TIME = Target("load time at scale 10 against scale 1", 11.0)
SCALING_MEMORY = Target("peak memory against --memory-limit", 1.5)
PLANNING_TIME = Target("time against DuckDB-iceberg", 0.1)
PLANNING_SCALING = Target("time for a million files against 100,000", 11.0)
PLANNING_MEMORY = Target("peak memory in MiB", 200.0)
EQUALITY_DELETES_TIME = Target("time against the floor's anti join", 1.5)
VECTORS_TIME = Target("time against a clean scan", 1.15)
REMOTE_QUERIES_TIME = Target("time against DuckDB-iceberg", 0.5)
INSERT_ROUND_TRIPS = Target("round trips in sequence for a one-row INSERT", 4)
CATALOG_LOADS = Target("the Java server's loads against Tarn's", 0.1)
CATALOG_COMMITS = Target("the Java server's commits against Tarn's", 1 / 3)
CATALOG_MEMORY = Target("peak memory in MiB", 100.0)
GUARDED_LOADS = Target("an open server's loads against those with authentication", 1 / 0.8)
CONTENTION_TIME = Target("time for eight writers against one", 1.0)
UPSERT_TIME = Target("a new process's upsert against the floor's semi join", 0.5)
UPSERT_MEMORY = Target("its peak memory in MiB", 300.0)
UPSERT_SCALING = Target("into 20 million rows against 2 million", 2.0)
RUNNING_UPSERT_TIME = Target("a running ingest's batch against DuckDB-iceberg's MERGE", 0.1)
INDEXED_LOAD_TIME = Target("the first load with a key against without", 2.0)
LOOKUP_TIME = Target("a lookup by key against DuckDB-iceberg's", 0.05)
CHANGE_STREAM_RATE = Target("Flink's events a second against Tarn's", 1 / 3)
COMPACTION_TIME = Target("time against the floor's copy", 1.0)
COMPACTION_MEMORY = Target("peak memory in MiB", 500.0)
KEPT_SCAN_TIME = Target("a scan after 500 upserts against a fresh copy's", 1.2)
KEPT_UPSERT_TIME = Target("the last upserts against the first", 1.5)
SERVER_PLANNING_TIME = Target("a warm plan on the server against a cold local one", 0.1)
IMPORT_TIME = Target("an import against delta-rs's listing", 2.0)
SYNC_TIME = Target("a sync against the import", 0.1)
COPY_TIME = Target("a copy against cp and sync", 1.2)
SECOND_COPY_FILES = Target("the files of a second copy against the new commit's", 1.0)
FLIGHT_TIME = Target("time through Flight SQL against embedded", 1.1)
SOAK_FAILURES = Target("failed statements", 0)
SOAK_MEMORY = Target("memory in the last quarter against the second", 1.1)
