"""`delta_scan`, `tarn import` and `add_files`, on what delta-rs and PyArrow write."""

import json
import os
import shutil
from dataclasses import replace
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake
from pyarrow import orc

from harness import engines
from harness.other_formats import delta_rs
from harness.rest import serve
from harness.tarn import TarnError, parse_results

CLEAN = (
    "ALTER TABLE t SET TBLPROPERTIES ('tarn.maintenance.grace-ms' = 0)",
    "CALL system.expire_snapshots('t', now())",
)


def sync(tarn, source="source", *options):
    [[row]] = parse_results(tarn.run("import", "t", source, "--verify", "--format", "json", *options).stdout)
    return row["adopted_files"], row["copied_files"], row["removed_files"]


def ids(tarn, relation="t"):
    return [row["id"] for row in tarn.sql(f"SELECT id FROM {relation} ORDER BY id")]


def append(folder, numbers, **options):
    rows = pa.table({"id": numbers, "p": [["a/b:c", "x y%", None][n % 3] for n in numbers]} | options.pop("more", {}))
    write_deltalake(folder, rows, partition_by="p", **{"mode": "append"} | options)


def put(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    (orc if path.suffix == ".orc" else pq).write_table(pa.table(columns), path)


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def commit(folder, *actions):
    file = folder / f"_delta_log/{DeltaTable(folder).version() + 1:020}.json"
    file.write_text("\n".join(map(json.dumps, actions)))


@pytest.fixture
def source(tarn):
    append(tarn.folder / "source", [0, 1, 2])
    return tarn.folder / "source"


def test_a_scan_travels_and_prunes(tarn, source):
    append(source, [3, 4])
    for version, seconds in enumerate([1000, 2000]):
        os.utime(source / f"_delta_log/{version:020}.json", (seconds, seconds))
    assert ids(tarn, "delta_scan('source', version => 0)") == [0, 1, 2]
    assert ids(tarn, "delta_scan('source', as_of => '1970-01-01 00:20:00Z')") == [0, 1, 2]
    with pytest.raises(TarnError, match="no version 7; the latest is 1"):
        ids(tarn, "delta_scan('source', version => 7)")
    for file in source.rglob("*.parquet"):
        if pq.read_table(file, partitioning=None)["id"].to_pylist() != [4]:
            file.unlink()
    assert ids(tarn, "delta_scan('source') WHERE p = 'x y%' AND id > 1") == [4]


def test_cut_statistics_hide_no_row(tarn):
    late = datetime(2024, 1, 1, 0, 0, 0, 123999, UTC)
    write_deltalake(tarn.folder / "source", pa.table({"id": [1], "ts": [late], "text": ["z" * 200]}))
    sync(tarn)
    for relation in ("t", "delta_scan('source')"):
        assert ids(tarn, f"{relation} WHERE ts > '2024-01-01 00:00:00.1239Z' AND text = repeat('z', 200)") == [1]


def test_an_unknown_feature_is_refused_by_name(tarn, source):
    features = {"readerFeatures": ["futureThing"], "writerFeatures": ["futureThing"]}
    commit(source, {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, **features}})
    for attempt in (lambda: ids(tarn, "delta_scan('source')"), lambda: sync(tarn)):
        with pytest.raises(TarnError, match='"futureThing" is not supported'):
            attempt()
    assert tarn.sql("SHOW TABLES") == []


def test_a_sync_follows_every_kind_of_change(tarn, source, spark):
    def check(counts, readers=None):
        assert sync(tarn) == counts
        expected = delta_rs(source).sort_by("id").to_pylist()
        for reader in readers or (spark, engines.PyIceberg()):
            assert reader.read(tarn.metadata_file("t")).sort_by("id").to_pylist() == expected

    check((3, 0, 0))
    first = tarn.metadata_file("t")
    check((0, 0, 0))
    assert tarn.metadata_file("t") == first
    append(source, [3])
    check((1, 0, 0))
    DeltaTable(source).delete("id = 1")
    check((0, 0, 1))
    append(source, [6], more={"note": ["new"]}, schema_mode="merge")
    DeltaTable(source).optimize.compact()
    DeltaTable(source).create_checkpoint()
    for file in sorted((source / "_delta_log").glob("*.json"))[:-1]:
        file.unlink()
    # PyIceberg cannot join the string views that delta-rs compacts into with other strings.
    check((1, 0, 2), [spark])
    append(source, [9], more={"note": [1.5]}, mode="overwrite", schema_mode="overwrite")
    check((1, 0, 0))
    assert engines.PyIceberg().read(first).num_rows == 3


def test_a_file_that_is_added_again_counts_once(tarn, source):
    sync(tarn)
    actions = map(json.loads, (source / f"_delta_log/{0:020}.json").read_text().splitlines())
    commit(source, next(action for action in actions if "add" in action))
    assert sync(tarn) == (0, 0, 0)
    assert ids(tarn) == [0, 1, 2]


@pytest.mark.parametrize("version", [2, 3])
def test_deletion_vectors_are_kept_and_synced(tarn, spark, version):
    theirs = tarn.with_options("--warehouse", "theirs")
    theirs.sql(
        "CREATE TABLE s WITH ('tarn.publish' = 'delta') AS SELECT range AS id FROM range(6)",
        "DELETE FROM s WHERE id = 0",
    )
    folder, first = theirs.location("s"), theirs.snapshot_id("s")
    assert sync(tarn, folder, "--property", f"format-version={version}") == (1, 0, 0)
    for change in ("DELETE FROM s WHERE id = 4", f"CALL system.rollback_to_snapshot('s', {first})"):
        theirs.sql(change)
        assert sync(tarn, folder) == (0, 0, 0)
        assert spark.read(tarn.metadata_file("t"))["id"].to_pylist() == ids(theirs, "s")


def test_a_sync_undoes_no_change_unasked(tarn, source):
    sync(tarn)
    for change in ("DELETE FROM t WHERE id = 1", "ALTER TABLE t RENAME COLUMN id TO key"):
        tarn.sql(change)
        with pytest.raises(TarnError, match=r"changed since its last import.*--force"):
            sync(tarn)
        sync(tarn, "source", "--force")
        assert ids(tarn) == [0, 1, 2]
    tarn.run("compact", "t", "--all")
    append(source, [3])
    assert (sync(tarn), ids(tarn)) == ((4, 0, 3), [0, 1, 2, 3])
    shutil.copytree(source, tarn.folder / "other")
    with pytest.raises(TarnError, match="it was imported from"):
        sync(tarn, "other")


def test_adopted_files_are_never_deleted(tarn, source):
    before = contents(source)
    sync(tarn)
    with pytest.raises(TarnError, match="which it adopted"):
        tarn.sql("CALL system.forget('t', 'id = 1')")
    tarn.run("compact", "t", "--all")
    tarn.sql(*CLEAN, "CALL system.clean('t')", "DROP TABLE t PURGE")
    assert contents(source) == before


def test_another_tables_folder_cannot_be_adopted(tarn):
    tarn.sql("CREATE TABLE s WITH ('tarn.publish' = 'delta') AS SELECT 1 AS id")
    with pytest.raises(TarnError, match="its cleaning would delete the files"):
        sync(tarn, tarn.location("s"))


def test_verification_notices_a_changed_file(tarn):
    source = tarn.folder / "source/a.csv"
    source.parent.mkdir()
    source.write_text("id\n1\n")
    sync(tarn)
    times = source.stat()
    source.write_text("id\n2\n")
    os.utime(source, ns=(times.st_atime_ns, times.st_mtime_ns))
    with pytest.raises(TarnError, match=r"1 rows with checksum .* nothing was committed"):
        sync(tarn)


def test_a_hive_folder_of_several_formats(tarn, spark):
    source = tarn.folder / "source"
    put(source / "day=2024-01-01/kind=a%3Db/000000_0", id=pa.array([1], pa.int32()), tags=[["x"]])
    put(source / "day=2024-01-02/kind=__HIVE_DEFAULT_PARTITION__/b.orc", id=[2])
    (source / "_SUCCESS").write_text("done")
    (source / "day=2024-01-02/kind=c").mkdir()
    (source / "day=2024-01-02/kind=c/c.csv").write_text("ID;note\n3;three\n")
    (source / "day=2024-01-02/kind=c/d.json").write_text('{"id": 4}\n')
    assert sync(tarn) == (2, 2, 0)
    rows = spark.read(tarn.metadata_file("t")).sort_by("id").to_pydict()
    assert (rows["id"], rows["kind"], rows["tags"][0]) == ([1, 2, 3, 4], ["a=b", None, "c", "c"], ["x"])
    assert (rows["note"][2], rows["day"][3].day) == ("three", 2)
    assert tarn.value("""SELECT count(*) FROM "t$files" WHERE readable_metrics.id.lower_bound IS NOT NULL""") == 3
    assert sync(tarn) == (0, 0, 0)
    (source / "day=2024-01-02/kind=c/c.csv").write_text("id,note\n30,thirty\n")
    (source / "day=2024-01-02/kind=c/d.json").unlink()
    put(source / "day=2024-01-01/kind=a%3Db/000000_0", id=[10])
    assert (sync(tarn), ids(tarn)) == ((1, 1, 3), [2, 10, 30])


def test_files_with_ids_of_their_own_are_copied(tarn, spark):
    fields = [pa.field(name, pa.int64(), metadata={"PARQUET:field_id": id_}) for name, id_ in [("id", "2"), ("x", "1")]]
    (tarn.folder / "source").mkdir()
    pq.write_table(pa.table([[1], [7]], pa.schema(fields)), tarn.folder / "source/a.parquet")
    assert sync(tarn) == (0, 1, 0)
    assert spark.read(tarn.metadata_file("t")).to_pylist() == [{"id": 1, "x": 7}]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "no data files"),
        ({"a.txt.bak": "x"}, "is not Parquet, ORC or Avro"),
        ({"a.parquet": "PAR1"}, "cannot read .*a.parquet"),
        ({"p=1/a.csv": "id\n1", "b.csv": "id\n2"}, "not under the same partition columns"),
        ({"x/_delta_log/0.json": "{}"}, "holds a Delta or Hudi table"),
        ({f"_delta_log/{0:020}.json": "{"}, "an action is malformed"),
        ({".hoodie/hoodie.properties": "hoodie.table.version=10"}, "table version 10 is not supported"),
    ],
)
def test_bad_sources(tarn, files, message):
    for name, text in files.items():
        (tarn.folder / "source" / name).parent.mkdir(parents=True, exist_ok=True)
        (tarn.folder / "source" / name).write_text(text)
    with pytest.raises(TarnError, match=message):
        sync(tarn)


def test_add_files(tarn, spark):
    for part, numbers in [(1, [1, 2]), (2, [3, 14]), (3, [1])]:
        put(tarn.folder / f"source/p={part}/a.parquet", id=numbers)
    tarn.sql("CREATE TABLE t (id BIGINT PRIMARY KEY, p INT) PARTITIONED BY (p, truncate(10, id))")
    add = "CALL system.add_files('t', '`parquet`.`source`', map('p', '{}'))"
    assert [tarn.sql(add.format(part))[0]["copied_files_count"] for part in (1, 2)] == [0, 1]
    for part, message in [(1, "already has"), (3, "id = 1"), (4, "no partition matches")]:
        with pytest.raises(TarnError, match=message):
            tarn.sql(add.format(part))
    assert spark.read(tarn.metadata_file("t"), "id > 1").sort_by("id").to_pydict() == {"id": [2, 3, 14], "p": [1, 2, 2]}


def test_a_server_lends_adopted_files_only_for_reading(tarn, s3, bucket):
    options = s3.variables | {"AWS_REGION": "us-east-1", "AWS_ALLOW_HTTP": "true"}
    append(f"s3://{bucket}/old/t", [0, 1, 2], storage_options=options)
    with serve(s3.tarn(tarn.folder, bucket), "--auth", "--storage-root", f"s3://{bucket}/old") as server:
        admin = replace(server.client(tarn), variables=s3.variables | {"TARN_TOKEN": server.token})
        assert sync(admin, f"s3://{bucket}/old/t") == (3, 0, 0)
        ann = server.user("ann", ("CREATE", "main"), ("MODIFY", "main")).client(tarn)
        ann.sql("DELETE FROM t WHERE id = 0")
        assert ids(ann) == [1, 2]
        with pytest.raises(TarnError, match="needed to adopt"):
            replace(ann, variables=ann.variables | s3.variables).run("import", "mine", f"s3://{bucket}/old/t")
        catalog = engines.pyiceberg_catalog(ann.run("connect", "pyiceberg", "--show-secret").stdout)
        io = catalog.load_table("main.t").io
        [key, *_] = (key for key in s3.keys(bucket) if key.startswith("old/") and key.endswith(".parquet"))
        assert io.new_input(f"s3://{bucket}/{key}").open().read(4) == b"PAR1"
        with pytest.raises(OSError, match="ACCESS_DENIED"):
            io.delete(f"s3://{bucket}/{key}")


@pytest.mark.parametrize(("value", "copied"), [("array(1, 2)", 1), ("array(array(1))", 1), ("array(1, NULL)", 0)])
def test_two_level_lists_are_copied(tarn, spark, value, copied):
    spark.session.conf.set("spark.sql.parquet.writeLegacyFormat", "true")
    try:
        spark.session.sql(f"SELECT {value} AS v").write.parquet(str(tarn.folder / "old"))
    finally:
        spark.session.conf.unset("spark.sql.parquet.writeLegacyFormat")
    tarn.run("import", "t", "old")
    assert tarn.value("""SELECT count(*) FROM "t$files" WHERE file_path NOT LIKE '%/old/%'""") == copied
    assert spark.read(tarn.metadata_file("t")).to_pylist() == spark.sql(f"SELECT {value} AS v").to_pylist()
