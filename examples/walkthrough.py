"""Loads TPC-DS, runs reports, merges a batch, reads the past, replicates a database, and has other engines read."""

import argparse
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from harness import engines, tpcds
from harness.clouds import start_azurite, start_gcs
from harness.paths import BINARY, BUILD
from harness.postgres import start_postgres
from harness.tarn import Tarn, environment, literal

EXAMPLES = Path(__file__).resolve().parent


@dataclass(frozen=True)
class ItemCounts:
    batch: int
    renamed: int
    before: int
    after: int


def heading(title: str) -> None:
    print(f"\n== {title} ".ljust(101, "="), flush=True)


def call(tarn: Tarn, *arguments: str) -> None:
    subprocess.run([BINARY, *tarn.options, *arguments], cwd=tarn.folder, env=environment(**tarn.variables), check=True)


def show(tarn: Tarn, sql: str) -> None:
    """Prints the SQL, then lets Tarn print its progress, result and time."""
    print(f"\n{sql.strip()}", flush=True)
    call(tarn, "sql", "--timer", "-c", sql)


def load(tarn: Tarn, files: Mapping[str, Path]) -> None:
    heading("Load every table, with the facts partitioned by date")
    for table, file in files.items():
        show(tarn, tpcds.load_statement(table, file, partitioned=True))


def report(tarn: Tarn) -> None:
    for number in tpcds.REPORTS:
        heading(f"Run TPC-DS query {number}")
        show(tarn, tpcds.query(number))


def merge_items(tarn: Tarn) -> ItemCounts:
    heading("Prepare a batch of changed and new items")
    show(tarn, (EXAMPLES / "stage_items.sql").read_text())
    batch = "SELECT count(*) AS batch, count(*) FILTER (i_brand = 'Unknown') AS renamed FROM item_batch"
    show(tarn, batch)

    heading("Merge it, as one snapshot")
    moment = tarn.value("SELECT now()")
    show(tarn, (EXAMPLES / "merge_items.sql").read_text())
    show(tarn, """SELECT committed_at, snapshot_id, operation FROM "item$snapshots" ORDER BY committed_at""")

    heading("Count the items now, and as of before the merge")
    now = "SELECT count(*) AS items FROM item"
    past = f"{now} FOR TIMESTAMP AS OF TIMESTAMPTZ {literal(moment)}"
    show(tarn, now)
    show(tarn, past)
    return ItemCounts(**tarn.sql(batch)[0], before=tarn.value(past), after=tarn.value(now))


def replicate(tarn: Tarn) -> None:
    heading("Replicate a PostgreSQL database, change it, and catch up")
    with start_postgres(tarn.folder / "postgres") as postgres:
        for pgbench, options in (
            ("--initialize", ["--until-end"]),
            ("--transactions=1000", ["--until-end", "--verify"]),
        ):
            subprocess.run(postgres.client("pgbench", pgbench, "postgres"), check=True, capture_output=True)
            for option in options:
                command = ["replicate", postgres.uri, "--into", "bank", option]
                print(f"\npgbench {pgbench}" * (option == options[0]), "\ntarn", *command, flush=True)
                call(tarn, *command)
    show(
        tarn,
        "SELECT sum(abalance) AS accounts, (SELECT sum(delta) FROM bank.pgbench_history) AS history "
        "FROM bank.pgbench_accounts",
    )


def check_counts(engine: str, count: Callable[[str], int], tarn: Tarn) -> None:
    heading(f"Read the same tables with {engine}")
    for table in ("item", "item_batch", "store_returns"):
        metadata, expected = tarn.metadata_uri(table), tarn.value(f"SELECT count(*) FROM {table}")
        start = time.perf_counter()
        rows = count(metadata)
        print(f"{table:<14} {rows:>12,} rows in {time.perf_counter() - start:.2f} s; Tarn counts {expected:,}")
        if rows != expected:
            sys.exit(f"error: {engine} and Tarn disagree about {table}")


def walk(tarn: Tarn, scale: int, properties: Mapping[str, str]) -> None:
    """`properties` lead PyIceberg to an emulator, if the tables are in one."""
    load(tarn, tpcds.data(scale))
    report(tarn)
    counts = merge_items(tarn)
    if counts.after != counts.before + counts.batch - counts.renamed:
        sys.exit(f"error: the merge does not add up: {counts}")
    replicate(tarn)
    check_counts("PyIceberg", lambda metadata: engines.PyIceberg(properties).read(metadata).num_rows, tarn)
    if not properties:
        with engines.start_spark(tarn.folder / "spark") as spark:
            check_counts("Spark", lambda metadata: spark.session.table(spark.register(metadata)).count(), tarn)

    heading("Done")
    print(f"The batch had {counts.batch:,} items, {counts.renamed:,} of them renamed.")
    print(f"The item table went from {counts.before:,} rows to {counts.after:,}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=int, default=1, help="the TPC-DS scale factor (default: 1)")
    parser.add_argument("--store", choices=["local", "azure", "gcs"], default="local", help="a cloud is emulated")
    options = parser.parse_args()
    if options.scale < 1:
        parser.error("--scale must be at least 1")
    folder = BUILD / "demo"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    if options.store == "local":
        walk(Tarn(folder), options.scale, {})
        print(f"Look around with: {BINARY} sql --warehouse {folder / 'warehouse'}")
        return
    with start_azurite(folder) if options.store == "azure" else start_gcs(folder) as cloud:
        walk(cloud.tarn(folder, cloud.new_bucket()), options.scale, cloud.properties())


if __name__ == "__main__":
    main()
