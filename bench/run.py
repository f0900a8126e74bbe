"""Runs Tarn beside a floor, which does the same work with no table format, and beside other Iceberg engines.

Ends with status 1 if a result is wrong or a target is missed.
"""

import argparse
import os

# Loaded before any wheel can bring in the system's C++ library, which may be too old for it.
import sqlite3  # noqa: F401
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from harness.paths import BUILD
from measure import Finding, Settings, in_new_process
from workloads import (
    analysts,
    backup,
    bulk_upsert,
    catalog,
    compaction,
    copying,
    deletes,
    encryption,
    frames,
    growth,
    importing,
    load,
    materialized_views,
    month,
    object_storage,
    partitioned_load,
    planning,
    postgres_port,
    queries,
    replication,
    scaling,
    small_writes,
    soak,
    start_up,
    tpch,
    upkeep,
    upserts,
)

WORKLOADS: dict[str, Callable[[Settings], list[Finding]]] = {
    "load": load.run,
    "partitioned-load": partitioned_load.run,
    "queries": queries.run,
    "warm-queries": queries.run_warm,
    "restarted-queries": object_storage.run_restarted,
    "encryption": encryption.run,
    "tpch": tpch.run,
    "start-up": start_up.run,
    "small-inserts": small_writes.run_inserts,
    "stock-appends": small_writes.run_appends,
    "remote-queries": queries.run_remote,
    "postgres-port": postgres_port.run,
    "frames": frames.run,
    "soak": soak.run,
    "analysts": analysts.run,
    "scaling": scaling.run,
    "growth": growth.run,
    "planning": planning.run,
    "equality-deletes": deletes.run_equality,
    "vectors": deletes.run_vectors,
    "upserts": upserts.run,
    "bulk-upsert": bulk_upsert.run,
    "change-stream": upserts.run_change_stream,
    "replicate": replication.run,
    "replicate-delay": replication.run_delay,
    "replicate-mysql": replication.run_mysql,
    "materialized-views": materialized_views.run,
    "compaction": compaction.run,
    "upkeep": upkeep.run,
    "month": month.run,
    "import": importing.run,
    "copy": copying.run,
    "backup": backup.run,
    "object-storage": object_storage.run,
    "catalog": catalog.run_requests,
    "access": catalog.run_access,
    "contention": catalog.run_contention,
    "server-planning": catalog.run_planning,
}


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=f"{', '.join(WORKLOADS)} (default: all)")
    parser.add_argument("--floor-only", action="store_true", help="leave out the peers, which are slow")
    parser.add_argument("--rounds", type=positive, default=3, help="runs of each contender (default: 3)")
    parser.add_argument("--scale", type=positive, default=1, help="the TPC-DS scale factor (default: 1)")
    parser.add_argument("--threads", type=positive, default=len(os.sched_getaffinity(0)), help="default: one a core")
    options = parser.parse_args()
    if unknown := set(options.workloads) - set(WORKLOADS):
        parser.error(f"there is no workload {min(unknown)}; choose from {', '.join(WORKLOADS)}")

    print(f"Scale: {options.scale}. Threads: {options.threads}. Rounds: {options.rounds}.", flush=True)
    BUILD.mkdir(exist_ok=True)
    all_met = True
    for name in options.workloads or WORKLOADS:
        with tempfile.TemporaryDirectory(prefix="bench-", dir=BUILD) as folder:
            settings = Settings(Path(folder), options.scale, options.threads, options.rounds, options.floor_only)
            # Linux starts a child's peak memory at its parent's, which an earlier workload would have raised.
            findings = in_new_process(partial(WORKLOADS[name], settings))
        print(*findings, sep="\n", flush=True)
        all_met &= all(finding.met for finding in findings)
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
