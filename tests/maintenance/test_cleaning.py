"""Orphans, dropped tables and erasure, judged by what is left in storage."""

import json
import os
import re
import time
from pathlib import Path

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.schema import Schema
from pyiceberg.types import LongType, NestedField

from harness import clusters, engines
from harness.assembly import Assembly
from harness.rest import serve, serve_with_java
from harness.tarn import Tarn, literal

NO_GRACE = "'tarn.maintenance.grace-ms' = 0"
SENTINEL = "zz@forget.me"


def files(folder):
    return {path for path in folder.rglob("*") if path.is_file()}


def age(folder, days=4):
    for path in files(folder):
        os.utime(path, (time.time() - days * 86400,) * 2)


def traces(folder):
    """The files in which the sentinel shows, as they are or once decoded."""

    def text(path):
        found = repr(path.read_bytes())
        if path.suffix == ".parquet":
            found += repr(pq.read_table(path).to_pylist())
        if path.suffix == ".avro":
            with path.open("rb") as stream:
                found += repr(list(fastavro.reader(stream)))
        return found

    return {path for path in files(folder) if SENTINEL in text(path)}


def test_only_old_unneeded_files_of_the_table_go(tarn):
    tarn.sql(
        f"""CREATE TABLE t (id INT PRIMARY KEY, v INT)
        WITH ({NO_GRACE}, 'tarn.merge.order-by' = 'v', 'write.metadata.previous-versions-max' = 2,
        'write.metadata.delete-after-commit.enabled' = false)""",
        "CREATE TABLE t2 AS SELECT 1 AS id",
        "INSERT INTO t SELECT i, 1 FROM range(5) r(i)",
        *[f"DELETE FROM t WHERE id = {key}" for key in range(3)],
    )
    folder, other = tarn.location("t"), tarn.location("t2")
    old_metadata = set(sorted(folder.glob("metadata/*.json"))[:2])
    orphans = {folder / "data/failed.parquet", folder / "_state/failed.marks"}
    for path in [*orphans, folder / "data/.crc", folder / "_SUCCESS", other / "data/stray"]:
        path.write_text("x")
    age(folder.parent)
    (folder / "data/young.parquet").write_text("x")
    before = files(folder.parent)

    assert tarn.run("clean", "t", "--dry-run").stdout.count("to schedule") == 4
    assert files(folder.parent) == before
    assert "under 24 hours" in tarn.attempt("clean", "t", "--older-than", "23h").stderr
    tarn.run("clean", "t")
    assert before - files(folder.parent) == orphans | old_metadata
    tarn.run("check", "t")


def test_a_file_that_is_needed_again_outlives_its_sentence(tarn):
    tarn.sql("CREATE TABLE t AS SELECT 1 AS id", "CREATE TABLE u AS SELECT 1 AS id")
    live = [tarn.value(f'SELECT file_path FROM "{table}$files"') for table in "tu"]
    stray = tarn.location("t") / "data/stray"
    stray.write_text("x")
    with serve(tarn) as server:
        paths = [*live, f"file://{stray}", f"file://{stray.parent}/../../u/metadata/version-hint.text"]
        condemned = [{"file": path, "due_ms": 0} for path in paths]
        server.call("POST", "namespaces/main/tables/t/upkeep", {"condemned": condemned})
        assert server.client(tarn).sql("CALL system.clean('t')") == [{"file": f"file://{stray}", "action": "deleted"}]
    assert tarn.value('SELECT count(*) FROM t, u WHERE NOT EXISTS (FROM "t$pending_deletions")') == 1


def test_nothing_goes_while_a_manifest_is_unreadable(tarn):
    tarn.sql(f"CREATE TABLE t WITH ({NO_GRACE}) AS SELECT 1 AS id", "INSERT OVERWRITE t VALUES (2)")
    folder = tarn.location("t")
    (folder / tarn.sql('FROM "t$manifests"')[0]["path"].removeprefix("file://")).write_text("x")
    age(folder)
    before = files(folder)
    for command in (["clean", "t"], ["expire", "t", "--older-than", "0s"]):
        assert "cannot read" in tarn.attempt(*command).stderr
    assert before <= files(folder)


def test_a_file_named_through_another_mount_stops_the_cleaning(tarn):
    tarn.sql(f"CREATE TABLE t (id BIGINT) WITH ({NO_GRACE})")
    folder, mount = tarn.location("t"), tarn.folder / "mount"
    mount.symlink_to(folder.parent)
    table = Assembly(mount / "t", Schema(NestedField(1, "id", LongType())))
    theirs = table.finish([table.manifest(1, [table.data(pa.table({"id": [1]}))])])
    current = tarn.metadata_file("t")
    changes = {key: json.loads(theirs.read_text())[key] for key in ("snapshots", "current-snapshot-id")}
    current.write_text(json.dumps(json.loads(current.read_text()) | changes | {"last-sequence-number": 1}))
    age(folder)
    assert "may be the file that it calls" in tarn.attempt("clean", "t").stderr
    assert tarn.value("SELECT sum(id) FROM t") == 1


def test_expiry_on_object_storage_leaves_what_other_engines_read(tarn, s3, bucket):
    tarn = s3.tarn(tarn.folder, bucket)
    tarn.sql(
        f"CREATE TABLE t WITH ({NO_GRACE}, 'format-version' = 3) AS SELECT i AS id, i % 2 AS p FROM range(8) r(i)",
        "INSERT INTO t VALUES (8, 0), (9, 1)",
        "DELETE FROM t WHERE id IN (0, 8)",
        "DELETE FROM t WHERE id = 1",  # One of the first Puffin file's two vectors stays live.
    )
    tarn.run("expire", "t", "--older-than", "0s")
    assert tarn.value("""SELECT sum(files) FROM "t$maintenance_runs" WHERE service = 'delete'""") > 0
    assert tarn.sql("CALL system.clean('t')") == []
    found = engines.PyIceberg(s3.properties).read(tarn.metadata_uri("t"))
    assert sorted(found["id"].to_pylist()) == [2, 3, 4, 5, 6, 7, 9]


def test_another_catalog_s_table_keeps_its_own_ledger(tarn):
    with serve_with_java(tarn.folder) as server:
        client = Tarn(tarn.folder, ("--catalog", server.url))
        client.sql("CREATE SCHEMA s", "CREATE TABLE s.t AS SELECT 1 AS id", *["INSERT OVERWRITE s.t VALUES (2)"] * 2)
        client.run("expire", "s.t", "--older-than", "0s")
        assert client.value("""SELECT count(*) FROM s."t$pending_deletions" WHERE file LIKE '%.parquet'""") == 2
        assert client.value('SELECT count(*) FROM s."t$snapshots"') == 1


def test_dropped_tables_are_purged_on_request_or_by_their_policy(tarn):
    kept = "'tarn.maintenance.purge-dropped' = false"
    for name, properties in [("plain", "'a' = 1"), ("kept", kept), ("shared", "'gc.enabled' = false")]:
        tarn.sql(f"CREATE TABLE {name} WITH ({properties}) AS SELECT 1 AS id", f"DROP TABLE {name}")

    def left():
        return {folder.name for folder in (tarn.folder / "warehouse/main").iterdir()}

    tarn.run("clean", "--dropped")
    late = tarn.with_options("--undrop-days", "0")
    late.run("clean", "--dropped", "--dry-run")
    assert left() == {"plain", "kept", "shared"}
    late.run("maintain")
    assert left() == {"kept", "shared"}
    late.run("clean", "--dropped")
    assert left() == {"shared"}


def test_a_view_keeps_few_files_and_none_once_it_is_dropped_for_good(tarn):
    def replace_view(*numbers):
        tarn.sql(*(f"CREATE OR REPLACE VIEW v AS SELECT {n} AS id" for n in numbers))
        return sorted(tarn.folder.glob("warehouse/main/v/metadata/*"))

    assert len(replace_view(1, 1, 1, 2, 2)) == 2
    tarn.run("catalog", "backup", "early.jsonl")
    kept = replace_view(*[1, 2] * 100)
    assert (len(kept), len(json.loads(kept[-1].read_text())["version-log"])) == (102, 100)
    restored = tarn.with_options("--catalog", "sqlite:restored.db")
    assert "main.v has been cleaned away" in restored.run("catalog", "restore", "early.jsonl").stderr
    assert restored.value("FROM v") == 2

    tarn.sql("DROP VIEW v")
    restored.sql("CREATE VIEW kept WITH ('tarn.maintenance.purge-dropped' = false) AS SELECT 1", "DROP VIEW kept")
    tarn.with_options("--undrop-days", "0").run("maintain")
    restored.sql("DROP VIEW v", "CALL system.maintain()", "UNDROP VIEW v", "FROM v", "DROP VIEW v")
    restored.with_options("--undrop-days", "0").run("maintain")
    assert [folder.name for folder in (tarn.folder / "warehouse/main").iterdir()] == ["kept"]


@pytest.mark.parametrize(("version", "mode"), [(1, "copy-on-write"), (2, "merge-on-read"), (3, "merge-on-read")])
def test_forget_leaves_no_trace(tarn, spark, version, mode):
    tarn.sql(
        f"""CREATE TABLE t (id INT PRIMARY KEY, email VARCHAR, n INT) PARTITIONED BY (truncate(20, email))
        WITH ('format-version' = {version}, 'write.update.mode' = '{mode}',
        'commit.manifest.min-count-to-merge' = 2)""",
        "INSERT INTO t VALUES (0, 'first', 0)",
        f"INSERT INTO t VALUES (1, 'a', 0), (2, '{SENTINEL}', 0)",
        "ALTER TABLE t DROP PARTITION FIELD truncate(20, email)",
        "UPDATE t SET n = 1 WHERE id > 0",
        f"INSERT INTO t VALUES (3, 'b', 0), (4, '{SENTINEL}', 0)",
        "CALL system.expire_snapshots('t', now(), 3)",
        "ALTER TABLE t CREATE BRANCH side",
        "CALL system.rewrite_data_files('t', options => map('rewrite-all', 'true'))",
        "DELETE FROM t WHERE id = 4",
    )
    assert {path.suffix for path in traces(tarn.folder)} >= {".parquet", ".avro"}
    [done] = tarn.sql(f"CALL system.forget('t', {literal(f'email = {literal(SENTINEL)}')})")
    assert done["expired_snapshots_count"] > 0
    assert traces(tarn.folder) == set()
    assert not (tarn.location("t") / "_index").exists()
    tarn.run("check", "t")
    for reader in (spark, engines.PyIceberg()):
        assert sorted(reader.read(tarn.metadata_uri("t"))["id"].to_pylist()) == [0, 1, 3]
    assert tarn.value('SELECT count(*) FROM "t$branch_side"') == 3


def tombstones(tarn):
    """How many the table's files of tombstones hold, by the count in each one's footer."""
    return [int.from_bytes(path.read_bytes()[-40:-32], "little") for path in tarn.location("t").rglob("*.marks")]


@pytest.mark.parametrize("is_compacted", [False, True])
def test_forget_removes_the_hash_of_a_deleted_key(tarn, is_compacted):
    tarn.sql(
        f"CREATE TABLE t (id INT PRIMARY KEY, email VARCHAR, v INT) WITH ('tarn.merge.order-by' = 'v', {NO_GRACE})",
        f"INSERT INTO t VALUES (1, 'a', 5), (2, '{SENTINEL}', 5), (3, 'c', 5)",
    )
    events = "".join(json.dumps({"op": "d", "before": {"id": key, "v": 6}}) + "\n" for key in (2, 3))
    tarn.ingest("t", "-", "--debezium", stdin=events)
    tarn.sql("INSERT INTO t VALUES (4, 'd', 5)", "ALTER TABLE t CREATE BRANCH side")
    forget = f"CALL system.forget('t', {literal(f'email = {literal(SENTINEL)}')})"
    if is_compacted:
        tarn.sql(
            "ALTER TABLE t DROP BRANCH side",
            "CALL system.rewrite_data_files('t', options => map('rewrite-all', 'true'))",
            "INSERT INTO t VALUES (5, 'e', 5); CALL system.rewrite_manifests('t')",
            "CALL system.expire_snapshots('t', now()); ALTER TABLE t CREATE TAG kept",
        )
        forget = "CALL system.forget('t', 'id = 2')"
        assert "the tag kept keeps" in tarn.attempt("sql", "-c", forget).stderr
        tarn.sql("ALTER TABLE t DROP TAG kept")
    assert set(tombstones(tarn)) == {2}
    tarn.sql(forget)
    assert (set(tombstones(tarn)), traces(tarn.folder)) == ({1}, set())
    tarn.run("check", "t")
    tarn.sql("INSERT OR REPLACE INTO t VALUES (3, 'late', 5)")
    assert tarn.sql("FROM t WHERE id IN (2, 3)") == []


@pytest.mark.parametrize(
    "change",
    [
        "ALTER TABLE t ALTER email TYPE BLOB USING encode(email)",
        "CREATE OR REPLACE TABLE t AS SELECT id, encode(email) AS email FROM t",
        """ALTER TABLE t ADD b BLOB; UPDATE t SET b = encode(email);
        ALTER TABLE t DROP email; ALTER TABLE t RENAME b TO email""",
    ],
)
def test_forget_reaches_a_column_s_earlier_type(tarn, change):
    tarn.sql(f"CREATE TABLE t AS FROM (VALUES (1, 'a'), (2, '{SENTINEL}')) v(id, email)", change)
    tarn.sql(f"CALL system.forget('t', {literal(f'email = {literal(SENTINEL)}')})")
    assert traces(tarn.folder) == set()
    assert tarn.value("SELECT list(id) FROM t") == [1]
    tarn.run("check", "t")


def test_forget_names_what_a_killed_write_left(tarn):
    tarn.sql("CREATE TABLE t (id INT, email VARCHAR) PARTITIONED BY (email)", "INSERT INTO t VALUES (1, 'a')")
    for email in ("other", SENTINEL):
        with tarn.start("sql", "--format", "csv") as writer:
            print(f"BEGIN; INSERT INTO t VALUES (2, '{email}'); SELECT 'written';", file=writer.stdin, flush=True)
            assert any(line == "written\n" for line in writer.stdout)
            writer.kill()
    forget = f"CALL system.forget('t', {literal(f'email = {literal(SENTINEL)}')})"
    named = re.findall(r"file://([^\s,]+)", tarn.attempt("sql", "-c", forget).stderr)
    assert set(map(Path, named)) == traces(tarn.folder) != set()
    for file in named:
        Path(file).unlink()
    assert tarn.sql(forget)[0]["unreferenced_files_count"] == 3


def test_forget_reaches_flink_s_equality_deletes_and_expiry_keeps_its_checkpoint(tarn):
    tarn.sql(
        "CREATE TABLE t (email VARCHAR PRIMARY KEY, n INT) WITH ('write.upsert.enabled' = 'true')",
        "INSERT INTO t VALUES ('a', 0), ('b', 0)",
    )
    with serve(tarn) as server:
        script = server.client(tarn).run("connect", "flink").stdout
        script += f"INSERT INTO lake.main.t VALUES ('a', 1), ('{SENTINEL}', 1);\n"
        with clusters.start_flink(tarn.folder / "flink", script, {}) as job:
            assert job.wait(300) == 0
    tarn.sql("INSERT INTO t VALUES ('c', 0)", "CALL system.expire_snapshots('t', now())")
    assert [row["operation"] for row in tarn.sql('FROM "t$snapshots"')] == ["overwrite", "append"]
    tarn.sql("CALL system.forget('t', 'email LIKE ''zz%''')")
    assert traces(tarn.folder / "warehouse") == set()
    assert tarn.value("SELECT string_agg(email || n, ' ' ORDER BY email) FROM t") == "a1 b0 c0"


def test_an_adopted_file_blocks_forget_and_outlives_expiry(tarn):
    table = Assembly(tarn.folder / "theirs", Schema(NestedField(1, "id", LongType())))
    data = table.data(pa.table({"id": [1, 2]}))
    tarn.sql(f"CALL system.register_table('t', {literal(table.finish([table.manifest(1, [data])]))})")
    assert data.file_path in tarn.attempt("sql", "-c", "CALL system.forget('t', 'id = 1')").stderr
    tarn.sql(f"ALTER TABLE t SET PROPERTIES ({NO_GRACE})", "INSERT OVERWRITE t VALUES (3)")
    age(table.folder)
    before = files(table.folder)
    tarn.sql("CALL system.expire_snapshots('t', now())", "CALL system.clean('t')")
    assert before <= files(table.folder)
