"""Six engines share tables in MinIO through one `tarn serve`. Each is set up with what `tarn connect` prints.

Each is a service in one group, to which the schema is granted. None but Trino has a key to MinIO.

Flink streams hourly order metrics, and a Spark cluster rolls them up by day. PyIceberg lands customers, and DuckDB
removes their duplicates. After each step, Trino and Tarn must give the same, right answer.
"""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from harness import clusters, engines
from harness.rest import serve
from harness.s3 import start_minio
from harness.tarn import NO_CLOUD, Tarn

ORDERS = 4320
CENTS = sum(number * 7 % 1000 for number in range(ORDERS))


def settings_of(engine: str, admin: Tarn) -> str:
    admin.sql(f"CREATE SERVICE {engine}", f"ALTER GROUP engines ADD SERVICE {engine}")
    credential = admin.run("access", "token", engine, "--client", "--format", "csv").stdout.split()[-1]
    return admin.run("connect", engine, "--credential", credential, "--show-secret").stdout


@dataclass(frozen=True)
class Lake:
    tarn: Tarn
    trino: clusters.Trino

    def settings(self, engine: str) -> str:
        return settings_of(engine, self.tarn)

    def expect(self, query: str, *values: int) -> None:
        answers = {"Tarn": [list(row.values()) for row in self.tarn.sql(query)], "Trino": self.trino.sql(query)}
        print(f"  {query}\n    {answers}", flush=True)
        if any(rows != [list(values)] for rows in answers.values()):
            sys.exit(f"The answer should be {values}")


@contextmanager
def open_lake(folder: Path) -> Iterator[Lake]:
    with ExitStack() as stack:
        s3 = stack.enter_context(start_minio(folder / "minio"))
        os.environ.update(NO_CLOUD)
        embedded = s3.tarn(folder, s3.new_bucket())
        tarn = stack.enter_context(serve(embedded, "--auth")).client(embedded)
        tarn.sql("CREATE SCHEMA shop", "CREATE GROUP engines", "GRANT ALL ON SCHEMA shop TO GROUP engines")
        # This release of Trino takes no vended credentials.
        keys = {name: value for name, value in s3.variables.items() if "KEY" in name}
        yield Lake(tarn, stack.enter_context(clusters.start_trino(folder / "trino", settings_of("trino", tarn), keys)))


def stream_with_flink(lake: Lake) -> None:
    print("Flink streams hourly metrics", flush=True)
    script = lake.settings("flink") + Path(__file__).with_name("order_metrics.sql").read_text()
    folder = lake.tarn.folder / "flink"
    with clusters.start_flink(folder, script, {}) as job:
        if job.wait(600) != 0:
            sys.exit((folder / "flink.log").read_text())
    lake.expect("SELECT count(*), sum(orders), sum(cents) FROM lake.shop.hourly", 144, ORDERS, CENTS)
    lake.expect('SELECT least(count(*), 2) FROM lake.shop."hourly$snapshots"', 2)


def roll_up_with_spark(lake: Lake) -> None:
    print("Spark, on two workers, rolls them up", flush=True)
    folder = lake.tarn.folder / "spark"
    with clusters.start_spark_cluster(folder, {}) as master:
        settings = engines.read_properties(lake.settings("spark")) | {
            "spark.master": master,
            "spark.scheduler.minRegisteredResourcesRatio": "1",
            "spark.cores.max": "2",
        }
        with engines.start_spark(folder, more=settings) as spark:
            spark.sql("""CREATE TABLE lake.shop.daily USING iceberg PARTITIONED BY (day) AS
                SELECT to_date(hour_start) AS day, region, sum(orders) AS orders, sum(cents) AS cents
                FROM lake.shop.hourly GROUP BY ALL""")
            lake.expect("SELECT count(*), sum(orders), sum(cents) FROM lake.shop.daily", 6, ORDERS, CENTS)
            spark.sql("DELETE FROM lake.shop.daily WHERE region = 'north'")
            lake.expect("SELECT count(*), sum(orders) FROM lake.shop.daily", 3, ORDERS * 2 // 3)


def land_with_pyiceberg(lake: Lake) -> None:
    print("PyIceberg lands customers", flush=True)
    batches = [pa.table({"id": range(50 * n, 50 * n + 100), "batch": [n] * 100}) for n in range(2)]
    table = engines.pyiceberg_catalog(lake.settings("pyiceberg")).create_table("shop.landing", batches[0].schema)
    for count, batch in enumerate(batches, start=1):
        table.append(batch)
        lake.expect("SELECT count(*) FROM lake.shop.landing", 100 * count)


def deduplicate_with_duckdb(lake: Lake) -> None:
    print("DuckDB keeps each customer's last record", flush=True)
    with engines.connect_duckdb(with_iceberg=True, secret=lake.settings("duckdb")) as duckdb:
        duckdb.execute("CREATE TABLE lake.shop.customers (id BIGINT, batch BIGINT)")
        duckdb.execute("INSERT INTO lake.shop.customers SELECT id, max(batch) FROM lake.shop.landing GROUP BY id")
        lake.expect("SELECT count(*), sum(batch) FROM lake.shop.customers", 150, 100)
        lake.tarn.sql("DELETE FROM shop.customers WHERE id < 10")
        lake.expect(
            "SELECT count(*) FROM lake.shop.customers",
            *duckdb.execute("SELECT count(*) FROM lake.shop.customers").fetchall()[0],
        )


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, open_lake(Path(folder)) as lake:
        stream_with_flink(lake)
        roll_up_with_spark(lake)
        land_with_pyiceberg(lake)
        deduplicate_with_duckdb(lake)
        lake.trino.sql("INSERT INTO lake.shop.customers VALUES (1000, 2)")
        lake.expect("SELECT count(*) FROM lake.shop.customers", 141)
    print("All the engines agree.")


if __name__ == "__main__":
    main()
