"""Lands CSV files of order events, keeps each order's latest, and reports on them, all in Tarn's tables."""

import os
from pathlib import Path

import pyarrow as pa
from adbc_driver_flightsql import DatabaseOptions, dbapi
from adbc_driver_manager.dbapi import Connection
from pyarrow import csv

import dagster

EVENT = pa.schema({"id": pa.int64(), "version": pa.int64(), "region": pa.string(), "total": pa.decimal128(9, 2)})


def connect() -> Connection:
    token = os.environ.get("TARN_TOKEN")
    options = {DatabaseOptions.AUTHORIZATION_HEADER.value: f"Bearer {token}"} if token else {}
    return dbapi.connect(os.environ.get("TARN_FLIGHT_URL", "grpc://127.0.0.1:8182"), options, autocommit=True)


def run(sql: str) -> None:
    with connect() as connection, connection.cursor() as cursor:
        cursor.executescript(sql)


@dagster.asset
def order_events() -> None:
    """Appends each file of the inbox that has not been landed. A file lands whole or not at all."""
    run("""CREATE SCHEMA IF NOT EXISTS sales;
        CREATE TABLE IF NOT EXISTS sales.order_events
            (id BIGINT NOT NULL, version BIGINT NOT NULL, region VARCHAR, total DECIMAL(9,2), file VARCHAR)""")
    with connect() as connection, connection.cursor() as cursor:
        landed = cursor.execute("SELECT DISTINCT file FROM sales.order_events").fetchall()
        for file in sorted(Path(os.environ.get("ORDER_INBOX", "inbox")).glob("*.csv")):
            if (file.name,) not in landed:
                events = csv.read_csv(file, convert_options=csv.ConvertOptions(column_types=EVENT))
                events = events.append_column("file", pa.repeat(file.name, events.num_rows))
                cursor.adbc_ingest("order_events", events, "append", db_schema_name="sales")


@dagster.asset(deps=[order_events])
def orders() -> None:
    """The latest version of each order, however often and in whatever order its events arrived."""
    run("""CREATE TABLE IF NOT EXISTS sales.orders
            (id BIGINT PRIMARY KEY, version BIGINT, region VARCHAR, total DECIMAL(9,2));
        MERGE INTO sales.orders known
        USING (SELECT DISTINCT ON (id) * EXCLUDE (file) FROM sales.order_events ORDER BY id, version DESC) latest
        USING (id)
        WHEN MATCHED AND latest.version > known.version THEN UPDATE
        WHEN NOT MATCHED THEN INSERT""")


@dagster.asset(deps=[orders])
def regional_report() -> None:
    run("""CREATE OR REPLACE TABLE sales.regional_report AS
        SELECT region, count(*) AS orders, sum(total) AS revenue FROM sales.orders GROUP BY ALL""")
