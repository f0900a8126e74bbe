"""Bin-packing many small files, beside DuckDB copying them into one."""

import os
import statistics
from functools import partial

import targets
from harness import engines
from harness.tarn import Tarn, literal
from measure import Finding, Job, Settings, WrongResultError, timed

FILES = 2000
ROWS_PER_FILE = 10_000
TOTALS = "SELECT count(*) AS rows, sum(customer)::BIGINT AS customers FROM t"


def _compact(tarn: Tarn) -> float:
    """Its peak MiB."""
    with tarn.start("compact", "t") as process:
        return os.wait4(process.pid, 0)[2].ru_maxrss / 1024


def run(settings: Settings) -> list[Finding]:
    tarn = Job(settings.folder, settings.threads).tarn()
    tarn.sql(
        f"""CREATE TABLE t PARTITIONED BY (batch) AS SELECT i AS id, i // {ROWS_PER_FILE} AS batch,
        md5(i::VARCHAR) AS code, (hash(i) % 1000000)::BIGINT AS customer, 'status ' || i % 5 AS status
        FROM range({FILES * ROWS_PER_FILE}) r(i)""",
        "ALTER TABLE t DROP PARTITION FIELD batch",
    )
    start, expected = tarn.snapshot_id("t"), tarn.sql(TOTALS)
    files = [row["file_path"].removeprefix("file://") for row in tarn.sql('FROM "t$data_files"')]
    copy = f"COPY (FROM read_parquet({files})) TO {literal(settings.folder / 'copy.parquet')} (COMPRESSION zstd)"
    rounds = []
    for _ in range(settings.rounds):
        with engines.connect_duckdb(threads=settings.threads) as duckdb:
            rounds.append((timed(partial(duckdb.execute, copy))[0], *timed(partial(_compact, tarn))))
        if tarn.sql(TOTALS) != expected or tarn.value('SELECT count(*) FROM "t$files"') != 1:
            raise WrongResultError("the compacted table is not one file of the same rows")
        tarn.sql(f"CALL system.rollback_to_snapshot('t', {start})")
    floor, seconds, peak = map(statistics.median, zip(*rounds, strict=True))
    print(f"\nCompaction of {len(files):,} files\n  Tarn: {seconds:.2f} s\n  Floor: {floor:.2f} s")
    return [Finding(targets.COMPACTION_TIME, seconds / floor), Finding(targets.COMPACTION_MEMORY, peak)]
