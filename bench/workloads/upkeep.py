"""A table that takes a long stream of upserts, with nobody to look after it."""

import statistics

import targets
from harness.tarn import parse_times
from measure import Finding, Job, Settings, WrongResultError
from workloads.upserts import COLUMNS, feed, rows_numbered

ROWS = 5_000_000
BATCH = 5_000
BATCHES = 500
SAMPLE = 20
SCAN = "SELECT status, count(*), sum(customer), max(id), max(placed), min(amount) FROM {} GROUP BY ALL ORDER BY ALL"


def run(settings: Settings) -> list[Finding]:
    tarn = Job(settings.folder, settings.threads).tarn()
    numbers = f"SELECT DISTINCT hash(n, {{}}) % {ROWS} AS i FROM range({2 * BATCH}) r(n) LIMIT {BATCH}"
    tarn.sql(
        f"CREATE TABLE t ({COLUMNS}, PRIMARY KEY (id))",
        f"INSERT INTO t {rows_numbered(f'FROM range({ROWS}) r(i)', 0)}",
        *(f"COPY ({rows_numbered(numbers.format(n), n + 1)}) TO '{n}.jsonl'" for n in range(BATCHES)),
    )
    seconds = feed(tarn, range(BATCHES), BATCH)
    tarn.sql("CREATE TABLE fresh AS FROM t")
    if tarn.value("SELECT [count(*), max(version)] FROM t") != [ROWS, BATCHES]:
        raise WrongResultError("the upserts did not all land")

    scans = parse_times(tarn.script(*[SCAN.format(table) for table in ("t", "fresh")] * 9).stderr)
    kept, fresh = statistics.median(scans[::2]), statistics.median(scans[1::2])
    first, last = statistics.median(seconds[:SAMPLE]), statistics.median(seconds[-SAMPLE:])
    written = """SELECT sum(file_size_in_bytes)::DOUBLE FROM (SELECT DISTINCT data_file.file_path,
        data_file.file_size_in_bytes FROM "t$all_entries" JOIN "t$snapshots" USING (snapshot_id)
        WHERE status = 1 AND data_file.content = 0 AND operation = '{}')"""
    rewritten, ingested = (tarn.value(written.format(operation)) for operation in ("replace", "overwrite"))
    print(
        f"\nAfter {BATCHES} upserts of {BATCH:,} rows into {ROWS:,}\n"
        f"Scan: {kept:.3f} s\nA fresh copy's: {fresh:.3f} s\n"
        f"First upserts: {first:.3f} s\nLast: {last:.3f} s\nMean, with upkeep: {statistics.mean(seconds):.3f} s\n"
        f"Bytes rewritten for each one ingested: {rewritten / ingested:.1f}"
    )
    return [Finding(targets.KEPT_SCAN_TIME, kept / fresh), Finding(targets.KEPT_UPSERT_TIME, last / first)]
