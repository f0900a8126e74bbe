"""Delta Kernel and delta-rs read what Tarn publishes."""

import time
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake
from deltalake.exceptions import DeltaError
from pyiceberg.catalog import load_catalog

from harness import engines
from harness.other_formats import delta_rs
from harness.rest import serve
from harness.tarn import TarnError, literal

NO_GRACE = "'tarn.maintenance.grace-ms' = 0"
CLEAN = ("CALL system.expire_snapshots('t', now())", "CALL system.clean('t')")


def by_id(rows):
    return sorted(rows, key=lambda row: row["id"])


def ids(folder, **options):
    return sorted(delta_rs(folder, **options)["id"].to_pylist())


@pytest.mark.parametrize("version", [2, 3])
def test_both_readers_follow_every_kind_of_commit(tarn, kernel, version):
    tarn.sql(
        f"""CREATE TABLE t (id INT, "a b" VARCHAR, p VARCHAR) PARTITIONED BY (p) WITH ('format-version' = {version})"""
    )
    tarn.run("publish", "t", "--as", "delta")
    folder = tarn.location("t")
    for change in [
        "SELECT 1",
        "INSERT INTO t SELECT i, 'v' || i, ['a/b%', 'x y', NULL][i % 3 + 1] FROM range(30) r(i)",
        "DELETE FROM t WHERE id % 4 = 0",
        """UPDATE t SET "a b" = NULL WHERE id < 7""",
        'ALTER TABLE t RENAME COLUMN "a b" TO note',
        "ALTER TABLE t ALTER COLUMN id TYPE BIGINT",
        "ALTER TABLE t ADD COLUMN extra INT",
        "INSERT INTO t VALUES (5000000000, 'empty partition', '', 1)",
        "CALL system.rewrite_data_files('t', options => map('rewrite-all', 'true'))",
        "DELETE FROM t WHERE p = ''",
        "ALTER TABLE t DROP PARTITION FIELD p",
        "DELETE FROM t WHERE id = 9",
        "ALTER TABLE t DROP COLUMN note",
    ]:
        expected = by_id(tarn.sql(change, "FROM t"))
        assert by_id(delta_rs(folder).to_pylist()) == expected, change
        assert [row | dict.fromkeys(expected[0].keys() - row.keys()) for row in by_id(kernel.ask(folder))] == expected
        assert by_id(tarn.sql(f"FROM delta_scan({literal(folder)})")) == expected
    assert list(folder.glob("_delta_log/*.checkpoint.parquet"))
    assert ids(folder, version=1) == list(range(30))
    with pytest.raises(DeltaError, match="tarnManaged"):
        write_deltalake(folder, delta_rs(folder), mode="append")


def test_types_partitions_and_statistics(tarn):
    tarn.sql(
        """CREATE TABLE t PARTITIONED BY (day, at_utc, local, price, flag) WITH ('tarn.publish' = 'delta') AS
        SELECT 1 AS id, DATE '2024-02-29' AS day, TIMESTAMPTZ '1970-01-01 00:00:00.123456Z' AS at_utc,
        TIMESTAMP '2024-01-01 10:00:00.5' AS local, 12.50::DECIMAL(9,2) AS price, true AS flag, 'nan'::DOUBLE AS x,
        TIMESTAMPTZ '2024-01-01 00:00:00.123999Z' AS seen, repeat('é', 99) AS text, 'ab'::BLOB AS bytes,
        [{'a': 1}] AS list, MAP {'k': 2} AS map, {'b': {'c': 3}} AS nest"""
    )
    expected = engines.PyIceberg().read(tarn.metadata_file("t")).drop_columns("x").to_pylist()
    assert len(DeltaTable(tarn.location("t")).metadata().partition_columns) == 5
    for where in ["seen > '2024-01-01T00:00:00.1239Z'", f"text = '{'é' * 99}'", "x > 1", "price = 12.5"]:
        assert delta_rs(tarn.location("t"), where).drop_columns("x").to_pylist() == expected, where


def test_what_delta_cannot_express_is_refused(tarn):
    tarn.sql(
        "CREATE TABLE u (id UUID)",
        "CREATE TABLE t WITH ('format-version' = 3, 'tarn.publish' = 'delta') AS SELECT 1 AS id",
    )
    with pytest.raises(TarnError, match="column 'id' has type uuid"):
        tarn.run("publish", "u", "--as", "delta")
    with pytest.raises(TarnError, match=r"nothing was committed.*column 'x' has type time"):
        tarn.sql("ALTER TABLE t ADD COLUMN x TIME")
    assert "initial default" in tarn.script("ALTER TABLE t ADD COLUMN x INT DEFAULT 7").stderr
    assert tarn.value("""SELECT count(*) FROM "t$maintenance_runs" WHERE outcome = 'failed'""") == 1
    tarn.run("compact", "t", "--all")
    assert delta_rs(tarn.location("t")).to_pylist() == [{"id": 1, "x": 7}]

    (tarn.folder / "plain").mkdir()
    pq.write_table(pa.table({"id": [1]}), tarn.folder / "plain/a.parquet")
    tarn.run("import", "plain", "plain")
    with pytest.raises(TarnError, match="its columns have no ids"):
        tarn.run("publish", "plain", "--as", "delta")


@pytest.mark.parametrize("kind", ["delta", "hudi"])
def test_cleaning_spares_what_is_published(tarn, kind):
    tarn.sql(f"CREATE TABLE t WITH ({NO_GRACE}) AS SELECT 1 AS id")
    tarn.run("publish", "t", "--as", kind, "--once")
    [first] = tarn.location("t").glob("data/*.parquet")
    tarn.sql("INSERT OVERWRITE t VALUES (2)", *CLEAN)
    assert first.exists()
    tarn.run("publish", "t", "--as", kind)
    tarn.sql("INSERT INTO t VALUES (3)", *CLEAN)
    assert not first.exists()
    if kind == "delta":
        assert ids(tarn.location("t")) == [2, 3]
    tarn.run("publish", "t", "--as", kind, "--remove")
    tarn.sql("INSERT INTO t VALUES (4)")
    assert [file for file in tarn.location("t").rglob("*.json") if file.parent.name != "metadata"] == []


@pytest.mark.parametrize("once", [(), ("--once",)])
def test_forget_reaches_published_versions(tarn, kernel, once):
    tarn.sql(
        f"""CREATE TABLE t PARTITIONED BY (name) WITH ({NO_GRACE}, 'write.parquet.compression-codec' = 'uncompressed')
        AS FROM (VALUES (1, 'zz-sentinel'), (2, 'b'), (3, 'b')) v(id, name)""",
        "DELETE FROM t WHERE id = 3",
    )
    for kind in ("hudi", "delta"):
        tarn.run("publish", "t", "--as", kind, *once)
    tarn.sql("DELETE FROM t WHERE id = 1", *CLEAN, "CALL system.forget('t', 'name = ''zz-sentinel''')")
    folder = tarn.location("t")
    for file in folder.rglob("*"):
        text = str(pq.read_table(file).to_pylist()).encode() if file.suffix == ".parquet" else b""
        assert file.is_dir() or b"sentinel" not in file.read_bytes() + text, file
    assert kernel.ask(folder) == delta_rs(folder).to_pylist() == [{"id": 2, "name": "b"}]


def test_racing_writers_leave_it_current(tarn):
    tarn.sql("CREATE TABLE t (id INT) WITH ('tarn.publish' = 'delta,hudi')")
    with ThreadPoolExecutor(4) as pool:
        done = list(
            pool.map(lambda n: tarn.script(*(f"INSERT INTO t VALUES ({4 * i + n})" for i in range(6))), range(4))
        )
    assert [run.stderr for run in done if "warning" in run.stderr] == []
    folder = tarn.location("t")
    counts = [len(ids(folder, version=version)) for version in range(DeltaTable(folder).version() + 1)]
    assert (counts, counts[-1]) == (sorted(counts), 24)


def test_a_server_publishes_other_engines_commits(tarn, s3, bucket):
    tarn = s3.tarn(tarn.folder, bucket)
    tarn.sql("CREATE TABLE t WITH ('tarn.publish' = 'delta') AS SELECT 1::BIGINT AS id")
    options = s3.variables | {"AWS_REGION": "us-east-1", "AWS_ALLOW_HTTP": "true"}
    with serve(tarn, upkeep=True) as server:
        table = load_catalog("lake", uri=server.url, **s3.properties).load_table("main.t")
        table.append(pa.table({"id": [2]}))
        deadline = time.monotonic() + 60
        while ids(table.location(), options=options) != [1, 2]:
            assert time.monotonic() < deadline
            time.sleep(0.1)
