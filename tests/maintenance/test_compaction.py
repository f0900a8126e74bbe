"""Compaction beside other writers, judged by other engines."""

import random
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from threading import Event

import pyarrow as pa
import pytest
from py4j.protocol import Py4JJavaError
from pyiceberg.schema import Schema
from pyiceberg.types import LongType, NestedField

from harness import clusters, engines
from harness.assembly import Assembly
from harness.rest import serve
from harness.tarn import literal


@contextmanager
def transaction(tarn, *statements):
    """The statements run before the block, and are committed after it."""
    with tarn.start("sql", "--timer", "--format", "csv") as process:
        for statement in ("BEGIN", *statements):
            process.stdin.write(f"{statement};\n")
            process.stdin.flush()
            while not (line := process.stderr.readline()).startswith("Time"):
                assert line
        yield
        errors = process.communicate("COMMIT;\n")[1]
        assert process.returncode == 0, errors


def compacting(tarn, arguments="options => map('rewrite-all', 'true')"):
    return transaction(tarn, f"CALL system.rewrite_data_files('t', {arguments})")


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


def test_twenty_in_a_row_commit_under_streams_of_upserts_and_deletes(tarn, spark):
    tarn.sql(
        """CREATE TABLE t (id BIGINT PRIMARY KEY, n BIGINT) PARTITIONED BY (truncate(40000, id))
        WITH ('commit.retry.num-retries' = 100, 'commit.retry.max-wait-ms' = 100)""",
        "INSERT INTO t SELECT i, 0 FROM range(50000) r(i)",
    )
    model, stop = dict.fromkeys(range(50000), 0), Event()

    def write():
        draw, step = random.Random(1), 0
        while not stop.is_set():
            keys, step = draw.sample(range(40000), 50), step + 1
            tarn.sql(f"INSERT OR REPLACE INTO t SELECT unnest({keys}), {step}", f"DELETE FROM t WHERE id = {keys[0]}")
            model.update(dict.fromkeys(keys, step))
            del model[keys[0]]

    def delete(table):
        for key in range(40000, 50000):
            if stop.is_set():
                return
            with suppress(Py4JJavaError):  # It may lose its files to a compaction.
                spark.sql(f"DELETE FROM {table} WHERE id = {key}")
                del model[key]

    with serve(tarn) as server, ThreadPoolExecutor() as pool:
        table = spark.attach("twenty", {"type": "rest", "uri": server.url}) + ".main.t"
        writers = [pool.submit(write), pool.submit(delete, table)]
        try:
            for step in range(20):
                while step % 5 == 0 and sum(key >= 40000 for key in list(model)) >= 10000 - step // 5:
                    assert not wait(writers, 0.1).done
                [done] = tarn.sql("CALL system.rewrite_data_files('t', options => map('rewrite-all', 'true'))")
                assert done["rewritten_data_files_count"] > 0
        finally:
            stop.set()
        for writer in writers:
            writer.result()
    assert tarn.value("""SELECT count(*) FROM "t$snapshots" WHERE operation = 'replace'""") == 20
    assert pairs(tarn.sql("FROM t")) == sorted(model.items())


@pytest.mark.parametrize("order", ["digest", "zorder(digest, n)", "hilbert(digest, n)"])
def test_rows_of_twice_the_memory_limit_are_clustered(tarn, order):
    rows = "SELECT i AS id, hash(i) % 1000 + 0.5 AS n, repeat(md5(i::VARCHAR), 8) AS digest FROM range(1000000) r(i)"
    tarn.sql(f"CREATE TABLE t AS {rows}")
    options = "map('rewrite-all', 'true', 'target-file-size-bytes', '1000000')"
    small = tarn.with_options("--memory-limit", "128MB", "--threads", "2")
    # The map of so many rows' positions does not fit either.
    with compacting(small, f"sort_order => '{order}', options => {options}"):
        tarn.sql("DELETE FROM t WHERE id % 7 = 0")
    checksum = "SELECT sum(hash(id, n, digest)) FROM "
    assert tarn.value(checksum + "t") == tarn.value(f"{checksum} ({rows}) WHERE id % 7 > 0")
    spans = """SELECT avg(('a' BETWEEN digest.lower_bound AND digest.upper_bound)::INT)
        FROM (SELECT readable_metrics.digest FROM "t$data_files")"""
    assert tarn.value(spans) < 0.6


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


@pytest.mark.parametrize("version", [2, 3])
def test_equality_deletes_become_positions_and_no_data_is_rewritten(tarn, spark, version):
    table = Assembly(tarn.folder / "theirs", Schema(NestedField(1, "id", LongType()), NestedField(2, "n", LongType())))
    manifests = [
        table.manifest(1, [table.data(pa.table({"id": range(10), "n": [0] * 10}))]),
        table.manifest(2, [table.equality_deletes(pa.table({"id": [1, 2]}))]),
        table.manifest(2, [table.data(pa.table({"id": [2], "n": [1]}))]),
    ]
    tarn.sql(
        f"CALL system.register_table('t', {literal(table.finish(manifests))})",
        f"ALTER TABLE t SET PROPERTIES ('format-version' = {version}, 'write.delete.mode' = 'merge-on-read')",
        "DELETE FROM t WHERE id = 3",
    )
    expected, files = pairs(tarn.sql("FROM t")), tarn.sql('SELECT file_path FROM "t$data_files" ORDER BY 1')
    tarn.run("compact", "t", "--file-size", "700")
    assert tarn.sql('SELECT file_path FROM "t$data_files" ORDER BY 1') == files
    assert tarn.sql('SELECT content, record_count FROM "t$delete_files"') == [{"content": 1, "record_count": 3}]
    for reader in (spark, engines.PyIceberg()):
        assert pairs(reader.read(tarn.metadata_uri("t")).to_pylist()) == expected


@pytest.mark.parametrize("version", [2, 3])
def test_a_transaction_follows_its_rows_through_spark_s_compaction(tarn, spark, version):
    tarn.sql(
        f"CREATE TABLE t (id INT, n INT) WITH ('format-version' = {version})",
        *["INSERT INTO t SELECT i, 0 FROM range(4) r(i)"] * 2,
        "INSERT INTO t VALUES (10, 0), (11, 0)",
    )
    with serve(tarn) as server:
        catalog = spark.attach(f"followed{version}", {"type": "rest", "uri": server.url})
        changes = ["INSERT INTO t VALUES (1, 0)", "UPDATE t SET n = 1 WHERE id = 1", "DELETE FROM t WHERE id = 2"]
        with transaction(tarn, *changes):
            spark.sql(f"CALL {catalog}.system.rewrite_data_files('main.t', options => map('rewrite-all', 'true'))")
            spark.sql(f"DELETE FROM {catalog}.main.t WHERE id = 11")
        spark.sql(f"REFRESH TABLE {catalog}.main.t")
        expected = sorted([(0, 0), (1, 1), (3, 0)] * 2 + [(1, 1), (10, 0)])
        assert pairs(spark.sql(f"SELECT * FROM {catalog}.main.t").to_pylist()) == expected
        if version == 3:
            assert len(spark.sql(f"SELECT DISTINCT _row_id FROM {catalog}.main.t")) == len(expected)
    assert pairs(engines.PyIceberg().read(tarn.metadata_uri("t")).to_pylist()) == expected


@pytest.mark.parametrize("version", [2, 3])
def test_a_transaction_that_outlasts_its_files_is_a_conflict(tarn, version):
    tarn.sql(
        f"CREATE TABLE t (id INT) WITH ('format-version' = {version}, 'tarn.maintenance.grace-ms' = 0)",
        "INSERT INTO t VALUES (1), (2)",
    )
    refused = pytest.raises(AssertionError, match=r"conflict: .* the snapshot that was read has expired")
    with refused, transaction(tarn, "DELETE FROM t WHERE id = 1"):
        tarn.sql("CALL system.rewrite_data_files('t', options => map('rewrite-all', 'true'))")
        tarn.sql("CALL system.expire_snapshots('t', TIMESTAMP '2100-01-01', 1)", "CALL system.clean('t')")
    assert tarn.value("SELECT count(*) FROM t") == 2


def test_an_upsert_from_a_pipe_outlasts_a_compaction(tarn):
    tarn.sql("CREATE TABLE t (id INT PRIMARY KEY, n INT)", "INSERT INTO t VALUES (1, 0), (2, 0)")
    rows = "read_csv('/dev/stdin', columns = {id: INT, n: INT}, auto_detect = false, header = false)"
    with tarn.start("sql", "-c", f"INSERT OR REPLACE INTO t FROM {rows}") as upsert:
        # This is more than a pipe holds, so the statement has begun.
        upsert.stdin.write("1,1\n" * 100_000)
        upsert.stdin.flush()
        tarn.run("compact", "t", "--all")
        assert upsert.communicate()[1] == "1 row\n"
    assert pairs(tarn.sql("FROM t")) == [(1, 1), (2, 0)]
