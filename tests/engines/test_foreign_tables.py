"""Tarn reads and takes over the tables that Spark writes, and refuses by name those that it cannot."""

import gzip
import json
import shutil
from itertools import count

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from comparison import rows_of
from harness.engines import iceberg
from harness.tarn import literal

NAMES = (f"foreign_{n}" for n in count())
ROWS = """SELECT id, id % 2 = 0 AS flag, CAST(id AS int) - 5 AS n, CAST(id / 4 AS float) AS single, id / 8 AS wide,
    CAST(id * 1.25 AS decimal(9,2)) AS small, CAST(-id * 1234567890123456789.5 AS decimal(38,4)) AS large,
    DATE '1969-12-25' + CAST(id AS int) AS day, timestamp_micros(id * 1000001 - 5000000) AS moment,
    TIMESTAMP_NTZ '9999-12-31 23:59:59.999999' AS wall, nullif(concat('é', id % 3), 'é0') AS label,
    CAST(concat('b', id) AS binary) AS raw, if(id % 4 = 0, NULL, named_struct('x', id, 'y', array(1, NULL))) AS point,
    array(named_struct('a', id), NULL) AS items, map('k', id, 'none', NULL) AS tags FROM range(40)"""


@pytest.fixture
def name():
    return next(NAMES)


def copy_in_tarn(tarn, source):
    """Copies rows into a new table, for Spark to compare with the original."""
    tarn.sql(f"CREATE OR REPLACE TABLE t AS FROM {source}")
    return tarn.metadata_file("t")


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("file_format", ["parquet", "orc", "avro"])
def test_file_formats(tarn, spark, name, file_format, version):
    properties = f"""'write.format.default' = '{file_format}', 'format-version' = '{version}',
        'write.delete.mode' = 'merge-on-read'"""
    spark.sql(f"CREATE TABLE {name} PARTITIONED BY (label) TBLPROPERTIES ({properties}) AS {ROWS}")
    for statement in (
        "DELETE FROM {} WHERE id % 7 = 0",
        "ALTER TABLE {} ALTER COLUMN n TYPE bigint",
        "ALTER TABLE {} RENAME COLUMN point.x TO across",
        "ALTER TABLE {} ADD COLUMN items.element.b string",
    ):
        spark.sql(statement.format(name))
    metadata = spark.metadata_file(name)
    for where in ("true", "n > 3 AND label IS NOT NULL"):
        copy = copy_in_tarn(tarn, f"{iceberg(metadata.parent.parent)} WHERE {where}")
        assert rows_of(spark.read(copy)) == rows_of(spark.sql(f"SELECT * FROM {name} WHERE {where}"))

    change = "UPDATE {} SET n = -n WHERE id % 5 = 0"
    register = f"CALL system.register_table('taken', {literal(metadata)})"
    tarn.sql(register, "ALTER TABLE taken UNSET TBLPROPERTIES ('write.format.default')", change.format("taken"))
    expected = [row | {"n": -row["n"]} if row["id"] % 5 == 0 else row for row in rows_of(spark.read(metadata))]
    assert rows_of(spark.read(tarn.metadata_file("taken"))) == expected


def test_files_without_field_ids(tarn, spark, name, tmp_path):
    (tmp_path / "old/part=7").mkdir(parents=True)
    pq.write_table(pa.table({"id": [1, 2], "point": [{"x": 3}, None]}), tmp_path / "old/part=7/rows.parquet")
    spark.sql(f"CREATE TABLE {name} (id bigint, point struct<x: bigint>, part int) PARTITIONED BY (part)")
    spark.sql(f"CALL system.add_files('main.{name}', '`parquet`.`{tmp_path}/old`')")
    tarn.sql(
        f"CALL system.register_table('t', {literal(spark.metadata_file(name))})",
        "ALTER TABLE t RENAME COLUMN point.x TO y",
        "ALTER TABLE t RENAME COLUMN point TO spot",
    )
    expected = [{"id": 1, "spot": {"y": 3}, "part": 7}, {"id": 2, "spot": None, "part": 7}]
    assert tarn.sql("FROM t ORDER BY id") == expected
    assert rows_of(spark.read(tarn.metadata_file("t"))) == expected


@pytest.fixture
def folder(tarn):
    """A table with one row in its first snapshot and two in its second."""
    tarn.sql("CREATE TABLE t AS SELECT 1 AS id", "INSERT INTO t VALUES (2)")
    return tarn.location("t")


def test_metadata_is_found_with_no_hint_and_in_gzip(tarn, folder):
    newest = tarn.metadata_file("t")
    (folder / "metadata/version-hint.text").unlink()
    assert tarn.value(f"SELECT count(*) FROM {iceberg(folder)}") == 2
    newest.with_name(newest.name.replace(".metadata", ".gz.metadata")).write_bytes(gzip.compress(newest.read_bytes()))
    newest.unlink()
    assert tarn.value(f"SELECT count(*) FROM {iceberg(folder)}") == 2
    assert tarn.value(f"SELECT count(*) FROM iceberg_scan({literal(folder)}, version => 0)") == 1


def test_moved_table(tarn, folder, tmp_path):
    moved = shutil.move(folder, tmp_path / "moved")
    assert "allow_moved_paths" in tarn.attempt("sql", "-c", f"FROM {iceberg(moved)}").stderr
    assert tarn.value(f"SELECT count(*) FROM iceberg_scan({literal(moved)}, allow_moved_paths => true)") == 2
    assert "copy its rows" in tarn.attempt("sql", "-c", f"CALL system.register_table('u', {literal(moved)})").stderr


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format-version": 4}, "version 4"),
        ({"properties": {"encryption.key-id": "k"}}, "stored in the clear"),
    ],
)
def test_refusals(tarn, folder, change, cause):
    file = folder / "metadata/00009-other.metadata.json"
    file.write_text(json.dumps(json.loads(tarn.metadata_file("t").read_text()) | change))
    for statement in (f"FROM {iceberg(file)}", f"CALL system.register_table('u', {literal(file)})"):
        done = tarn.attempt("sql", "-c", statement)
        assert (done.returncode, cause in done.stderr) == (1, True), done.stderr
