"""Loads TPC-DS and runs its 99 queries, with the tables encrypted and in the clear.

Each query is timed in a process of its own, so no decoded column is at hand and every page is decrypted.
"""

from dataclasses import replace
from functools import partial
from pathlib import Path

import targets
from harness import tpcds
from harness.answers import Answers
from harness.tarn import Tarn, parse_results, parse_times
from measure import Finding, Job, Settings, WrongResultError, compete, print_table, timed

CLEAR = "Tarn, in the clear"
ENCRYPTED = "Tarn, encrypted"


def _tarn(job: Job) -> Tarn:
    return replace(job.tarn(), variables={"TARN_KEY_FOLDER": str(job.folder / "keys")})


def load(files: dict[str, Path], job: Job, *, encrypts: bool) -> tuple[float, bool]:
    tarn = _tarn(job)
    tarn.run("key", "create", "main")
    tarn.sql("ALTER SCHEMA main SET PROPERTIES ('encryption.key-id' = 'main')" if encrypts else "SELECT 1")
    seconds, _ = timed(lambda: tarn.sql(*(tpcds.load_statement(*each, partitioned=False) for each in files.items())))
    magics = set()
    for file in job.folder.rglob("*.parquet"):
        with file.open("rb") as opened:
            magics.add(opened.read(4))
    return seconds, magics == {b"PARE" if encrypts else b"PAR1"}


def query(lake: Job, scale: int, _: Job) -> tuple[float, bool]:
    answers, seconds, is_right = Answers(scale), 0.0, True
    for number in tpcds.QUERIES:
        done = _tarn(lake).script(tpcds.query(number))
        seconds += parse_times(done.stderr)[0]
        is_right &= not answers.difference(number, [tuple(row.values()) for row in parse_results(done.stdout)[0]])
    return seconds, is_right


def _check(is_right: object) -> None:
    if not is_right:
        raise WrongResultError("a file is not stored as it should be, or a query's answer is wrong")


def run(settings: Settings) -> list[Finding]:
    loads = {name: partial(load, tpcds.data(settings.scale), encrypts=name == ENCRYPTED) for name in (CLEAR, ENCRYPTED)}
    lakes = {name: Job(settings.folder / str(index), settings.threads) for index, name in enumerate(loads)}
    for name, lake in lakes.items():
        loads[name](lake)
    queries = {name: partial(query, lake, settings.scale) for name, lake in lakes.items()}
    loaded, queried = compete(settings, loads, _check), compete(settings, queries, _check)
    print_table("Encryption: loading 24 tables", loaded)
    print_table("Encryption: all 99 queries", queried)
    return [
        Finding(targets.ENCRYPTED_LOAD_TIME, loaded[ENCRYPTED].seconds / loaded[CLEAR].seconds),
        Finding(targets.ENCRYPTED_QUERIES_TIME, queried[ENCRYPTED].seconds / queried[CLEAR].seconds),
    ]
