"""One statement that rewrites every row of a keyed table, alone and beside an ingest that commits all the time."""

import json
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count
from threading import Event

import targets
from harness.tarn import Tarn, parse_times
from measure import Finding, Job, Settings, WrongResultError

ROWS = 2_000_000
KEYS_A_SECOND = 20
SOURCE = f"(SELECT i AS id, 1 AS version, md5(i::VARCHAR) AS note FROM range({ROWS}) r(i))"
STATEMENTS = {
    "INSERT OR REPLACE": f"INSERT OR REPLACE INTO t FROM {SOURCE}",
    "MERGE": f"MERGE INTO t USING {SOURCE} s USING (id) WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT",
}
STREAMS: dict[str, Callable[[int], int] | None] = {
    "alone": None,
    "beside new keys": lambda number: ROWS + number,
    "beside its own keys": lambda number: number * 99_991 % ROWS,
}


@contextmanager
def _stream(tarn: Tarn, key_of: Callable[[int], int] | None) -> Iterator[set[int]]:
    """Sends keys to an ingest that commits each one. Gives those that it has sent."""
    sent: set[int] = set()
    if key_of is None:
        yield sent
        return
    stop = Event()
    with tarn.start("ingest", "t", "-", "--commit-interval", "1ms", "--quiet") as process:

        def send() -> None:
            assert process.stdin
            for key in map(key_of, count()):
                sent.add(key)
                print(json.dumps({"id": key, "version": 2}), file=process.stdin, flush=True)
                if stop.wait(1 / KEYS_A_SECOND):
                    return

        with ThreadPoolExecutor(1) as pool:
            pool.submit(send)
            try:
                time.sleep(1)
                yield sent
            finally:
                stop.set()
        process.communicate()


def _seconds(tarn: Tarn, statement: str, key_of: Callable[[int], int] | None) -> float:
    tarn.sql(
        "DROP TABLE IF EXISTS t",
        "CREATE TABLE t (id BIGINT PRIMARY KEY, version INT, note VARCHAR)",
        f"INSERT INTO t SELECT id, 0, note FROM {SOURCE}",
    )
    with _stream(tarn, key_of) as sent:
        [seconds] = parse_times(tarn.script(statement).stderr)
    rows = ROWS + sum(key >= ROWS for key in sent)
    found = tarn.sql("SELECT count(*) AS rows, count(DISTINCT id) AS keys, min(version) AS version FROM t")
    if found != [{"rows": rows, "keys": rows, "version": 1}]:
        raise WrongResultError(f"after {statement}: {found}")
    return seconds


def run(settings: Settings) -> list[Finding]:
    tarn = Job(settings.folder, settings.threads).tarn()
    print(f"\nRewriting {ROWS:,} keyed rows while an ingest commits {KEYS_A_SECOND} keys a second")
    findings = []
    for name, statement in STATEMENTS.items():
        rounds = [[_seconds(tarn, statement, keys) for keys in STREAMS.values()] for _ in range(settings.rounds)]
        alone, busy, contested = medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
        print(f"  {name:<20}", *(f"{what}: {seconds:.2f} s  " for what, seconds in zip(STREAMS, medians, strict=True)))
        findings += [
            Finding(targets.BUSY_UPSERT_TIME, busy / alone),
            Finding(targets.CONTESTED_UPSERT_TIME, contested / alone),
        ]
    return findings
