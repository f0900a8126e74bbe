"""Starts the other engines, and reads Iceberg tables with them."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from harness.paths import installed
from harness.tarn import literal

if TYPE_CHECKING:
    import pyarrow as pa
    from duckdb import DuckDBPyConnection
    from pyiceberg.catalog import Catalog
    from pyiceberg.table import Table
    from pyspark.sql import SparkSession

os.environ.update(AWS_EC2_METADATA_DISABLED="true", AWS_REGION="us-east-1", SPARK_LOCAL_IP="127.0.0.1")


class Reader(Protocol):
    """An engine that reads an Iceberg table from its metadata file."""

    def read(self, metadata: Path, where: str = "true") -> pa.Table: ...


def parquet(path: Path) -> str:
    """DuckDB's SQL for the Parquet files that `path` matches."""
    return f"read_parquet({literal(path)})"


def iceberg(metadata: Path | str) -> str:
    """DuckDB's SQL for the Iceberg table with this metadata file."""
    return f"iceberg_scan({literal(metadata)})"


def load_extension(connection: DuckDBPyConnection, name: str) -> None:
    import duckdb

    extension = files(f"duckdb_extension_{name}") / f"extensions/v{duckdb.__version__}/{name}.duckdb_extension"
    connection.execute(f"LOAD {literal(extension)}")


def connect_duckdb(*, threads: int | None = None, with_iceberg: bool = False, secret: str = "") -> DuckDBPyConnection:
    """With `secret`, the statement that makes one, it also reaches S3."""
    import duckdb

    connection = duckdb.connect(config={"autoinstall_known_extensions": False, "autoload_known_extensions": False})
    connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    if threads:
        connection.execute(f"SET threads = {threads}")
    for name in ["httpfs"] * bool(secret) + ["avro", "iceberg"] * with_iceberg:
        load_extension(connection, name)
    if secret:
        connection.execute(secret)
    return connection


def duckdb_with_views(
    sources: Mapping[str, str], *, threads: int | None = None, with_iceberg: bool = False
) -> DuckDBPyConnection:
    connection = connect_duckdb(threads=threads, with_iceberg=with_iceberg)
    for name, source in sources.items():
        connection.execute(f"CREATE VIEW {name} AS SELECT * FROM {source}")
    return connection


class DuckDbIceberg:
    def __init__(self, secret: str = "") -> None:
        self.connection = connect_duckdb(with_iceberg=True, secret=secret)

    def read(self, metadata: Path, where: str = "true") -> pa.Table:
        return self.connection.execute(f"SELECT * FROM {iceberg(metadata)} WHERE {where}").to_arrow_table()


class PyIceberg:
    def __init__(self, properties: Mapping[str, str] | None = None) -> None:
        self._properties = dict(properties or {})

    def table(self, metadata: Path | str) -> Table:
        from pyiceberg.table import StaticTable

        return StaticTable.from_metadata(str(metadata), self._properties)

    def read(self, metadata: Path | str, where: str = "true") -> pa.Table:
        return self.table(metadata).scan(row_filter=where).to_arrow()


def pyiceberg_catalog(settings: str) -> Catalog:
    """The one catalog of a .pyiceberg.yaml with this text."""
    import strictyaml
    from pyiceberg.catalog import load_catalog

    [(name, properties)] = strictyaml.load(settings).data["catalog"].items()
    return load_catalog(name, **properties)


def read_properties(text: str) -> dict[str, str]:
    return dict(line.split("=", 1) for line in text.splitlines() if not line.startswith("#"))


class Spark:
    """A session whose current namespace is in an Iceberg catalog of its own."""

    def __init__(self, session: SparkSession) -> None:
        self.session = session
        self._names: dict[Path | str, str] = {}

    def sql(self, statement: str) -> pa.Table:
        return self.session.sql(statement).toArrow()

    def attach(self, name: str, properties: Mapping[str, str]) -> str:
        """Adds an Iceberg catalog, and returns its name."""
        self.session.conf.set(f"spark.sql.catalog.{name}", "org.apache.iceberg.spark.SparkCatalog")
        for key, value in {"cache-enabled": "false", **properties}.items():
            self.session.conf.set(f"spark.sql.catalog.{name}.{key}", value)
        return name

    def register(self, metadata: Path | str, name: str | None = None) -> str:
        """Spark's name for the table with this metadata file. Spark's changes to it stay out of Tarn's catalog."""
        if metadata not in self._names:
            name = name or f"registered_{len(self._names)}"
            self.session.sql(f"CALL system.register_table('main.{name}', {literal(metadata)})")
            self._names[metadata] = name
        return self._names[metadata]

    def metadata_file(self, table: str) -> Path:
        entries = self.sql(f"SELECT file FROM peer.main.{table}.metadata_log_entries").to_pylist()
        return Path(entries[-1]["file"].removeprefix("file:"))

    def read(self, metadata: Path, where: str = "true") -> pa.Table:
        return self.sql(f"SELECT * FROM {self.register(metadata)} WHERE {where}")


@contextmanager
def start_spark(
    folder: Path, *, threads: int = 2, memory: str = "2g", more: Mapping[str, str] | None = None
) -> Iterator[Spark]:
    """Runs Spark with its files in `folder`. A process can do this once."""
    from pyspark import SparkContext
    from pyspark.sql import SparkSession

    peers = installed("TARN_PEERS")
    os.environ.update(JAVA_HOME=str(peers / "lib/jvm"), PYSPARK_PYTHON=str(peers / "bin/python"))
    folder.mkdir(parents=True, exist_ok=True)
    settings: dict[str, str | int | float | bool | None] = {
        "spark.master": f"local[{threads}]",
        "spark.driver.memory": memory,
        "spark.driver.host": "127.0.0.1",
        "spark.driver.extraClassPath": str(peers / "jars/spark/*"),
        "spark.executor.extraClassPath": str(peers / "jars/spark/*"),
        "spark.driver.extraJavaOptions": "-Duser.timezone=UTC",
        "spark.local.dir": str(folder / "scratch"),
        "spark.log.level": "ERROR",
        "spark.ui.enabled": False,
        "spark.ui.showConsoleProgress": False,
        "spark.sql.shuffle.partitions": threads,
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.warehouse.dir": str(folder / "spark-warehouse"),
        "spark.sql.extensions": "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
        "spark.sql.catalog.peer": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.peer.type": "hadoop",
        "spark.sql.catalog.peer.warehouse": str(folder / "warehouse"),
        "spark.sql.catalog.peer.cache-enabled": False,
    }
    session = SparkSession.builder.config(map=settings | dict(more or {})).getOrCreate()
    gateway = SparkContext._gateway  # noqa: SLF001
    assert gateway is not None
    try:
        session.sql("CREATE NAMESPACE peer.main")
        session.sql("USE peer.main")
        yield Spark(session)
    finally:
        session.stop()
        gateway.shutdown()
        # The JVM ends when its input closes. Waiting makes its peak memory count among this process's children.
        gateway.proc.stdin.close()
        gateway.proc.wait()
