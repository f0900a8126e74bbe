"""Upserts and lookups by key beside DuckDB, and a stream of Debezium events beside Flink."""

import json
import os
import statistics
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import targets
from harness import clusters, engines
from harness.rest import serve
from harness.tarn import Tarn, literal, parse_times
from measure import Finding, Job, Settings, WrongResultError, timed

ROWS = 20_000_000
BATCH = 10_000
BATCHES = 10
EVENTS = 3_000_000
COLUMNS = "id VARCHAR NOT NULL, seen BIGINT, customer BIGINT, amount DOUBLE, status VARCHAR, placed DATE, version INT"


def rows_numbered(numbers: str, version: int) -> str:
    return f"""SELECT md5(i::VARCHAR) AS id, i::BIGINT AS seen, (hash(i) % 1000000)::BIGINT AS customer,
        (hash(i, 1) % 100000) / 100 AS amount, 'status ' || i % 5 AS status,
        DATE '2026-01-01' + (i % 365)::INT AS placed, {version} AS version FROM ({numbers})"""


def _batch(rows: int, number: int) -> str:
    """Nine keys in ten are random ones of the table's, and no batch has a key of another."""
    numbers = f"range({number * BATCH}, {(number + 1) * BATCH}) r(n)"
    return rows_numbered(f"SELECT if(n % 10 = 0, {rows} + n, n * 1000003 % {rows}) AS i FROM {numbers}", number + 1)


def _median(work: Callable[[int], object], numbers: Iterable[int]) -> float:
    return statistics.median(timed(partial(work, number))[0] for number in numbers)


@dataclass(frozen=True)
class Lake:
    tarn: Tarn
    rows: int

    def load(self, table: str, key: str) -> float:
        self.tarn.sql(f"CREATE OR REPLACE TABLE {table} ({COLUMNS}{key})")
        return timed(lambda: self.tarn.run("load", table, "rows.parquet"))[0]

    def check(self, batches: int) -> None:
        found = self.tarn.sql("SELECT count(*) AS rows, count(*) FILTER (version > 0) AS changed FROM t")
        if found != [{"rows": self.rows + batches * BATCH // 10, "changed": batches * BATCH}]:
            raise WrongResultError(f"after {batches} upserts: {found}")

    def upsert(self, number: int) -> tuple[float, float]:
        """Its seconds and its peak MiB."""

        def run() -> float:
            with self.tarn.start("ingest", "t", f"{number}.parquet") as process:
                return os.wait4(process.pid, 0)[2].ru_maxrss / 1024

        return timed(run)


def _prepare(settings: Settings, rows: int) -> Lake:
    tarn = Job(settings.folder / str(rows), settings.threads).tarn()
    copies = [f"COPY ({_batch(rows, n)}) TO '{n}.{'parquet' if n < BATCHES else 'jsonl'}'" for n in range(2 * BATCHES)]
    tarn.sql(
        "CREATE SCHEMA peer",
        f"COPY ({rows_numbered(f'FROM range({rows}) r(i)', 0)}) TO 'rows.parquet' (COMPRESSION zstd)",
        *copies,
    )
    return Lake(tarn, rows)


def feed(tarn: Tarn, batches: Iterable[int], size: int) -> list[float]:
    """Sends each batch to one ingest once the last is committed. Times each from its first byte to its commit."""
    with tarn.start("ingest", "t", "-", "--commit-records", str(size)) as process:

        def send(text: str) -> None:
            assert process.stdin and process.stderr  # noqa: PT018
            process.stdin.write(text)
            process.stdin.flush()
            process.stderr.readline()

        seconds = [timed(partial(send, (tarn.folder / f"{n}.jsonl").read_text()))[0] for n in batches]
        process.communicate()
    return seconds


def _running_batches(lake: Lake) -> float:
    seconds = statistics.median(feed(lake.tarn, range(BATCHES, 2 * BATCHES), BATCH))
    lake.check(2 * BATCHES)
    return seconds


def _peer_merges(lake: Lake, settings: Settings) -> float:
    with serve(lake.tarn) as server:
        attach = server.client(lake.tarn).run("connect", "duckdb").stdout
        with engines.connect_duckdb(threads=settings.threads, with_iceberg=True, secret=attach) as duckdb:
            merge = """MERGE INTO lake.peer.plain t USING {} s ON t.id = s.id
                WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT"""
            return _median(
                lambda n: duckdb.execute(merge.format(engines.parquet(lake.tarn.folder / f"{n}.parquet"))),
                range(BATCHES),
            )


def run(settings: Settings) -> list[Finding]:
    large, small = _prepare(settings, ROWS), _prepare(settings, ROWS // 10)
    loads = [(large.load("peer.plain", ""), large.load("t", ", PRIMARY KEY (id)")) for _ in range(settings.rounds)]
    plain_load, keyed_load = map(statistics.median, zip(*loads, strict=True))
    small.load("t", ", PRIMARY KEY (id)")

    duckdb = engines.connect_duckdb(threads=settings.threads, with_iceberg=True)
    files = [row["file_path"].removeprefix("file://") for row in large.tarn.sql('FROM "t$data_files"')]
    rounds = []
    for number in range(BATCHES):
        batch = engines.parquet(large.tarn.folder / f"{number}.parquet")
        join = f"SELECT count(*) FROM read_parquet({files}) SEMI JOIN {batch} USING (id)"
        rounds.append((timed(partial(duckdb.execute, join))[0], *large.upsert(number), small.upsert(number)[0]))
    floor, upsert, _, small_upsert = map(statistics.median, zip(*rounds, strict=True))
    for lake in (large, small):
        lake.check(BATCHES)

    lookups = [
        f"SELECT seen, customer, amount, status, placed, version FROM {{}} WHERE id = md5('{n * 1_999_993}')"
        for n in range(10)
    ]
    lookup = statistics.median(parse_times(large.tarn.script(*(query.format("t") for query in lookups)).stderr))
    source = engines.iceberg(large.tarn.metadata_uri("t"))
    peer_lookup = _median(lambda n: duckdb.execute(lookups[n].format(source)).fetchall(), range(len(lookups)))
    running, merge = _running_batches(large), _peer_merges(large, settings)

    print(f"\nUpserts of {BATCH:,} keys into {ROWS:,} rows")
    for what, ours, beside, theirs in [
        ("First load, with a key", keyed_load, "with none", plain_load),
        ("A new process's upsert", upsert, "DuckDB's semi join", floor),
        ("The same into a tenth of the rows", small_upsert, "", 0),
        ("A running ingest's batch", running, "DuckDB-iceberg's MERGE", merge),
        ("A lookup by key", lookup, "DuckDB-iceberg", peer_lookup),
    ]:
        print(f"  {what:<36}{ours:>8.3f} s" + (f"   {beside}: {theirs:.3f} s" if beside else ""))
    return [
        Finding(targets.INDEXED_LOAD_TIME, keyed_load / plain_load),
        Finding(targets.UPSERT_TIME, upsert / floor),
        Finding(targets.UPSERT_MEMORY, max(peak for _, _, peak, _ in rounds)),
        Finding(targets.UPSERT_SCALING, upsert / small_upsert),
        Finding(targets.RUNNING_UPSERT_TIME, running / merge),
        Finding(targets.LOOKUP_TIME, lookup / peer_lookup),
    ]


def _write_events(file: Path, count: int) -> dict[str, int]:
    """Creations, updates and one deletion in twenty, over a third as many keys. Gives what the table must come to."""
    live: dict[int, dict[str, object]] = {}
    with file.open("w") as out:
        for lsn in range(count):
            key = hash((lsn, 7)) % (count // 3)
            before = live.pop(key, None)
            after = None
            if not before or lsn % 20:
                after = live[key] = {
                    "id": key,
                    "customer": lsn % 99991,
                    "amount": lsn % 9973 / 100,
                    "status": f"status {lsn % 5}",
                    "version": lsn,
                }
            op = "c" if not before else "u" if after else "d"
            event = {
                "before": before,
                "after": after,
                "source": {"db": "shop", "table": "orders", "lsn": lsn},
                "op": op,
                "ts_ms": 1_790_000_000_000 + lsn,
            }
            out.write(json.dumps(event, separators=(",", ":")) + "\n")
    return {"rows": len(live), "versions": sum(int(str(row["version"])) for row in live.values())}


def run_change_stream(settings: Settings) -> list[Finding]:
    """Each commits every second. A run of a few events measures its start, which is left out."""
    tarn = Job(settings.folder, settings.threads).tarn()
    columns = "id BIGINT, customer BIGINT, amount DOUBLE, status STRING, version BIGINT, PRIMARY KEY (id) NOT ENFORCED"
    seconds: dict[str, list[float]] = {"Flink's upsert sink": [], "Tarn": []}
    with serve(tarn) as server:
        client = server.client(tarn)
        for count in (300, EVENTS):
            file = settings.folder / f"{count}.jsonl"
            expected = _write_events(file, count)
            client.sql(
                *(f"CREATE TABLE {name}{count} ({columns}) WITH ('write.upsert.enabled' = 'true')" for name in "ft")
            )
            script = f"""{client.run("connect", "flink").stdout}
                CREATE TABLE events ({columns})
                    WITH ('connector' = 'filesystem', 'path' = {literal(file)}, 'format' = 'debezium-json');
                INSERT INTO lake.main.f{count} /*+ OPTIONS('write-parallelism' = '{settings.threads}') */
                    SELECT * FROM events;\n"""
            with clusters.start_flink(settings.folder / f"flink{count}", script, {}) as job:
                seconds["Flink's upsert sink"].append(timed(job.wait)[0])
            ingest = partial(client.ingest, f"t{count}", file, "--debezium", "--commit-interval", "1s")
            seconds["Tarn"].append(timed(ingest)[0])
            for name in "ft":
                if client.sql(f"SELECT count(*) AS rows, sum(version)::BIGINT AS versions FROM {name}{count}") != [
                    expected
                ]:
                    raise WrongResultError(f"table {name}{count} has the wrong rows")
    rates = {name: EVENTS / (whole - start) for name, (start, whole) in seconds.items()}
    print(
        f"\nChange stream: {EVENTS:,} Debezium events",
        *(f"  {name:<34}{rate:>10,.0f} a second" for name, rate in rates.items()),
        sep="\n",
    )
    flink, ours = rates.values()
    return [Finding(targets.CHANGE_STREAM_RATE, flink / ours)]
