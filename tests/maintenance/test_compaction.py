"""Compaction beside other writers, judged by other engines."""

import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

import pyarrow as pa
import pytest
from pyiceberg.schema import Schema
from pyiceberg.types import LongType, NestedField

from harness import clusters, engines
from harness.assembly import Assembly
from harness.rest import serve
from harness.tarn import literal


@contextmanager
def compacting(tarn, arguments="options => map('rewrite-all', 'true')"):
    """The files are rewritten before the block, and committed after it."""
    with tarn.start("sql", "--timer", "--format", "csv") as process:
        process.stdin.write(f"BEGIN;\nCALL system.rewrite_data_files('t', {arguments});\n")
        process.stdin.flush()
        for _ in range(2):
            assert process.stderr.readline().startswith("Time")
        yield
        errors = process.communicate("COMMIT;\n")[1]
        assert process.returncode == 0, errors


def pairs(rows):
    return sorted((row["id"], row["n"]) for row in rows)


@pytest.mark.parametrize("version", [2, 3])
def test_deletes_from_spark_and_upserts_follow_their_rows(tarn, spark, version):
    draw, model = random.Random(version), dict.fromkeys(range(5000), 0)
    tarn.sql(
        f"""CREATE TABLE t (id BIGINT PRIMARY KEY, n BIGINT) PARTITIONED BY (bucket(2, id))
        WITH ('format-version' = {version})""",
        "INSERT INTO t SELECT i, 0 FROM range(5000) r(i)",
    )
    with serve(tarn) as server:
        table = (
            spark.attach(f"compacted{version}", {"type": "rest", "uri": server.url, "cache-enabled": "false"})
            + ".main.t"
        )
        for step, order in enumerate(["NULL", "'n DESC'", "'zorder(id, n)'", "'hilbert(n, id)'"] * 2, 1):
            with compacting(tarn, f"sort_order => {order}, options => map('rewrite-all', 'true')"):
                spark.sql(f"DELETE FROM {table} WHERE id % 37 = {step}")
                keys = draw.sample(range(5500), 200)
                tarn.sql(f"INSERT OR REPLACE INTO t SELECT unnest({keys}), {step}")
                model = {key: n for key, n in model.items() if key % 37 != step} | dict.fromkeys(keys, step)
            assert pairs(spark.sql(f"SELECT * FROM {table}").to_pylist()) == sorted(model.items())
    assert tarn.value("""SELECT count(*) FROM "t$snapshots" WHERE operation = 'replace'""") == 8
    for reader in (engines.PyIceberg(), engines.DuckDbIceberg()):
        assert pairs(reader.read(tarn.metadata_uri("t")).to_pylist()) == sorted(model.items())


def test_twenty_in_a_row_commit_under_a_stream_of_upserts(tarn):
    tarn.sql("CREATE TABLE t (id BIGINT PRIMARY KEY, n BIGINT)", "INSERT INTO t SELECT i, 0 FROM range(50000) r(i)")
    model, stop = dict.fromkeys(range(50000), 0), Event()

    def write():
        draw, step = random.Random(1), 0
        while not stop.is_set():
            keys, step = draw.sample(range(50000), 50), step + 1
            tarn.sql(f"INSERT OR REPLACE INTO t SELECT unnest({keys}), {step}", f"DELETE FROM t WHERE id = {keys[0]}")
            model.update(dict.fromkeys(keys, step))
            del model[keys[0]]

    with ThreadPoolExecutor() as pool:
        writer = pool.submit(write)
        try:
            for _ in range(20):
                tarn.sql("CALL system.rewrite_data_files('t', options => map('rewrite-all', 'true'))")
        finally:
            stop.set()
        writer.result()
    assert pairs(tarn.sql("FROM t")) == sorted(model.items())


def test_equality_deletes_are_folded_in(tarn, spark):
    table = Assembly(tarn.folder / "theirs", Schema(NestedField(1, "id", LongType()), NestedField(2, "n", LongType())))
    files = [
        table.data(pa.table({"id": [first, first + 1], "n": [0, 0]}), lower_bounds={1: first.to_bytes(8, "little")})
        for first in (0, 10)
    ]
    manifests = [
        table.manifest(1, files),
        table.manifest(2, [table.equality_deletes(pa.table({"id": [1, 11]}))]),
    ]
    tarn.sql(f"CALL system.register_table('t', {literal(table.finish(manifests))})")
    for condition, delete_files in [("id = 0", 1), ("true", 0)]:
        tarn.run("compact", "t", "--where", condition)
        assert tarn.value('SELECT count(*) FROM "t$delete_files"') == delete_files
        assert pairs(spark.read(tarn.metadata_uri("t")).to_pylist()) == [(0, 0), (10, 0)]


def test_command_commits_in_parts(tarn):
    tarn.sql("CREATE TABLE t (id INT, n INT) PARTITIONED BY (n)", *["INSERT INTO t SELECT i, i FROM range(3) r(i)"] * 5)
    assert "\nt,15," in tarn.run("compact", "t", "--dry-run", "--format", "csv").stdout
    assert tarn.run("compact", "t", "--commit-size", "1").stderr.count("Committed") == 3
    assert (tarn.value('SELECT count(*) FROM "t$files"'), tarn.value("SELECT count(*) FROM t")) == (3, 15)
    assert tarn.run("compact", "t", "--format", "csv").stdout.endswith("\nt,0,0,0,0,0\n")


def test_flink_s_upserts_reach_the_new_files(tarn, spark):
    # Merging manifests must keep the new files' older sequence number.
    tarn.sql(
        """CREATE TABLE t (id INT PRIMARY KEY, n INT)
        WITH ('write.upsert.enabled' = 'true', 'commit.manifest.min-count-to-merge' = 2)""",
        "INSERT INTO t VALUES (1, 0), (2, 0)",
    )
    with serve(tarn) as server, compacting(tarn):
        script = server.client(tarn).run("connect", "flink").stdout + "INSERT INTO lake.main.t VALUES (1, 1);\n"
        with clusters.start_flink(tarn.folder / "flink", script, {}) as job:
            assert job.wait(300) == 0
    assert pairs(spark.read(tarn.metadata_uri("t")).to_pylist()) == pairs(tarn.sql("FROM t")) == [(1, 1), (2, 0)]
