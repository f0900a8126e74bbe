"""Encrypted tables, judged by Iceberg's Java library and by a search of every byte that Tarn leaves."""

import base64
import gzip
import json
import os
import random
import subprocess
import zlib
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import boto3
import pytest
from adbc_driver_manager import Error
from pyiceberg.io.pyarrow import PyArrowFileIO

from harness.flight import connect, rows, value
from harness.metastores import start_moto
from harness.paths import ROOT, java
from harness.rest import SCHEMA, serve, set_properties
from harness.tarn import Tarn, literal, run_sql_files

PLANTED = "zz-planted"
NUMBER = 7_361_982_450_117_733
KEY = "'encryption.key-id' = 'main'"
# Nothing is then hidden by compression.
PLAIN = "'write.parquet.compression-codec' = 'uncompressed'"
TABLE = "namespaces/main/tables/t"


@pytest.fixture
def tarn(tmp_path):
    (tmp_path / "tmp").mkdir()
    folders = {"TARN_KEY_FOLDER": "keys", "TMPDIR": "tmp", "XDG_CACHE_HOME": "cache"}
    made = Tarn(tmp_path, variables={name: str(tmp_path / folder) for name, folder in folders.items()})
    made.run("key", "create", "main")
    return made


def error_of(tarn, sql):
    done = tarn.attempt("sql", "-c", sql)
    assert (done.returncode, done.stdout) == (1, ""), sql
    return done.stderr


def traces(*files):
    """Those of the files that hold a planted value, or that are of a table and are not encrypted."""
    found = []
    for file in files:
        with suppress(FileNotFoundError, IsADirectoryError):
            content = file.read_bytes()
            with suppress(OSError, EOFError, zlib.error):
                content += gzip.decompress(content)
            is_of_table = file.suffix in (".parquet", ".avro", ".puffin", ".stats", ".run", ".marks")
            signs = (PLANTED.encode(), str(NUMBER).encode(), NUMBER.to_bytes(8, "little"))
            if any(sign in content for sign in signs) or (is_of_table and content[:4] not in (b"PARE", b"AGS1")):
                found.append(file)
    return found


def open_temporary_files(process, folder):
    """Also those that have no name."""
    return [file for file in Path(f"/proc/{process.pid}/fd").iterdir() if str(folder) in os.path.realpath(file)]


def metadata_of(tarn, table="t"):
    return json.loads(tarn.metadata_file(table).read_text())


def in_java(*arguments):
    command = java("flink", str(ROOT / "scripts/harness/JavaEncryption.java"), *map(str, arguments))
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_tarn_and_iceberg_java_read_each_other_s_tables(tarn, tmp_path):
    [theirs] = in_java("write", tmp_path / "keys", "main", tmp_path / "theirs")
    tarn.sql(f"CALL system.register_table('theirs', {literal(theirs)})")
    ids = [each for each in range(10, 6000) if each != 5500]
    assert tarn.sql("FROM theirs ORDER BY id") == [{"id": n, "secret": f"s{n % 7}", "items": [n, -n]} for n in ids]
    # These skip pages, and would ask the Bloom filter.
    assert tarn.value("SELECT items FROM theirs WHERE id = 4321 AND secret = 's2'") == [4321, -4321]
    assert tarn.value("SELECT count(items) FROM theirs WHERE secret = 's22'") == 0

    tarn.run("key", "create", "next")
    tarn.sql(
        "DELETE FROM theirs WHERE id >= 20",
        f"""CREATE TABLE t PARTITIONED BY (bucket(2, id)) WITH ({KEY}, 'encryption.data-key-length' = '32',
            'write.parquet.page-size-bytes' = '500', 'tarn.parquet.row-group-rows' = '700')
        AS SELECT range AS id, 's' || range % 3 AS secret, [{{'a': range}}] AS items FROM range(3000)""",
        "DELETE FROM t WHERE id % 10 = 0",
        "ALTER TABLE t SET PROPERTIES ('encryption.key-id' = 'next')",
    )
    tarn.run("copy", "t", tmp_path / "copy")
    [copy] = (tmp_path / "copy/metadata").glob("*.metadata.json")
    read = in_java("read", tmp_path / "keys", tarn.metadata_uri("theirs"), tarn.metadata_file("t"), copy)
    ours = [f"{n} s{n % 3}" for n in range(3000) if n % 10]
    assert sorted(read) == sorted([f"{n} s{n % 7}" for n in range(10, 20)] + ours + ours)


@pytest.mark.parametrize("folder", ["dml", "keyed", "maintenance", "transactions"])
def test_sql_files(tarn, folder):
    assert not run_sql_files((ROOT / "tests/sql" / folder).glob("*.test"), tarn.variables | {"TARN_TEST_KEY": "main"})


def test_nothing_is_left_in_the_clear(tarn, tmp_path):
    tarn.sql(
        "CREATE SCHEMA hr",
        f"ALTER SCHEMA hr SET PROPERTIES ({KEY})",
        f"""CREATE TABLE hr.t (id VARCHAR PRIMARY KEY, v BIGINT CHECK (v > 0), op VARCHAR)
        PARTITIONED BY (truncate(10, id)) WITH ({PLAIN}, 'tarn.merge.order-by' = 'v')""",
        f"INSERT INTO hr.t SELECT '{PLANTED}' || range, {NUMBER}, NULL FROM range(3000)",
        f"DELETE FROM hr.t WHERE id = '{PLANTED}1' -- {PLANTED}",
        "CREATE VIEW through AS FROM hr.t",
        f"CREATE MATERIALIZED VIEW m WITH ({PLAIN}) AS SELECT id, max(v) AS v FROM through GROUP BY id",
        "CALL system.compute_table_stats('hr.t')",
    )
    assert PLANTED in error_of(tarn, f"INSERT INTO hr.t VALUES ($${PLANTED}2$$, 1, NULL)")
    assert PLANTED in error_of(tarn, "SELECT id::INT FROM through")
    events = [
        {"op": "d", "before": {"id": f"{PLANTED}2", "v": NUMBER + 1}},
        {"op": "c", "after": {"id": f"{PLANTED}x", "v": -1}},
        {"op": "c", "after": {"id": f"{PLANTED}y", "v": NUMBER}},
    ]
    feed = tmp_path / "feed.json"
    feed.write_text("".join(json.dumps(event) + "\n" for event in events))
    assert tarn.ingest("hr.t", feed, "--debezium", "--dead-letter", "bad")["rejected"] == 1
    assert tarn.ingest("hr.t", feed, "--debezium", "--dead-letter", "bad")["records"] == 0
    feed.unlink()
    tarn.ingest("follower", "table:hr.t", "--until-end")
    tarn.sql("REFRESH MATERIALIZED VIEW m", "CALL system.maintain()")
    tarn.run("backup", "backup")
    assert {tarn.value(f"SELECT count(*) FROM {table}") for table in ("hr.t", "m", "follower")} == {2999}
    assert PLANTED in tarn.value("SELECT decode(record) FROM bad")
    assert "DELETE FROM hr.t WHERE id = *** ***" in str(tarn.sql("FROM statement_history()"))
    assert {".puffin", ".stats", ".run", ".marks"} <= {file.suffix for file in tmp_path.rglob("*")}
    assert traces(*tmp_path.rglob("*")) == []


def test_spills_and_the_disk_cache_are_encrypted(tarn, tmp_path, s3, bucket):
    remote = s3.tarn(tmp_path, bucket)
    tarn = replace(remote, variables=remote.variables | tarn.variables)
    rows_sql = f"SELECT range AS id, '{PLANTED}' || md5(range::VARCHAR) AS s FROM range(1500000)"
    tarn.sql(f"CREATE TABLE t WITH ({KEY}, {PLAIN}) AS {rows_sql} LIMIT 50000")
    with tarn.with_options("--memory-limit", "80MB").start("sql", "--format", "csv") as reader:
        script = (
            f"CREATE TEMP TABLE spilled AS FROM t UNION ALL {rows_sql}; SELECT count(s) FROM spilled WHERE s < '{{';"
        )
        print(script, file=reader.stdin, flush=True)
        assert "1550000\n" in reader.stdout
        assert list(tmp_path.glob("tmp/**/duckdb_temp_*"))
        assert sum(file.stat().st_size for file in tmp_path.glob("cache/**/*")) > 1_000_000
        # DuckDB compresses some blocks, which leaves the first of each string as it is.
        assert traces(*tmp_path.glob("tmp/**/*")) == []
        assert [
            file for file in tmp_path.glob("cache/**/*") if file.is_file() and PLANTED.encode() in file.read_bytes()
        ] == []
    with tarn.start("load", "t", "-", "--type", "csv") as loader:
        print("id,s", *[f"1,{PLANTED}"] * 30_000, sep="\n", file=loader.stdin, flush=True)
        copies = open_temporary_files(loader, tmp_path / "tmp")
        assert any(file.is_file() and file.stat().st_size > 0 for file in copies)
        assert traces(*copies) == []
    assert tarn.value("SELECT count(*) FROM t") == 80_000


def test_any_changed_byte_is_an_error_and_never_rows(tarn):
    tarn.sql(
        f"CREATE TABLE t WITH ({KEY}) AS SELECT range AS id, 's' || range % 2 AS s FROM range(20)",
        "DELETE FROM t WHERE id = 3",
    )
    current = tarn.value('SELECT manifest_list FROM "t$snapshots" ORDER BY committed_at DESC LIMIT 1')
    chance = random.Random(1)
    for file in sorted(tarn.location("t").glob("*/*")):
        whole = file.read_bytes()
        if file.suffix in (".json", ".text") or ("snap-" in file.name and file.name not in current):
            continue
        places = [0, 5, len(whole) - 1, *chance.sample(range(len(whole)), 25 if file.suffix == ".parquet" else 2)]
        for changed in [whole[:-1], *(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in places)]:
            file.write_bytes(changed)
            message = error_of(tarn, "FROM t")
            assert ("main.t" in message, file.name in message, "cannot decrypt" in message) == (True,) * 3, message
        file.write_bytes(whole)
    assert tarn.value("SELECT count(s) FROM t") == 19


def test_a_missing_or_wrong_key_is_named_and_is_not_taken_for_damage(tarn, tmp_path):
    assert "tarn key create" in error_of(tarn, "CREATE TABLE t (id INT) WITH ('encryption.key-id' = 'absent')")
    assert "tarn key create" in error_of(tarn, "ALTER SCHEMA main SET PROPERTIES ('encryption.key-id' = 'absent')")
    assert "choose another name" in tarn.attempt("key", "create", "main").stderr
    tarn.sql(f"CREATE TABLE t WITH ({KEY}) AS SELECT 1 AS id")
    files = set(tarn.location("t").rglob("*"))
    (tmp_path / "keys/main.key").rename(tmp_path / "right.key")
    assert "there is no file" in error_of(tarn, "SELECT count(*) FROM t")
    tarn.run("key", "create", "main")
    for sql in ("FROM t", "INSERT INTO t VALUES (2)", "CALL system.remove_orphan_files('t')"):
        assert "is not the key that the table was encrypted with" in error_of(tarn, sql)
    assert "is not the key" in tarn.attempt("check", "t", "--repair", "--accept-loss").stderr
    (tmp_path / "right.key").rename(tmp_path / "keys/main.key")
    assert (tarn.value("FROM t"), set(tarn.location("t").rglob("*"))) == (1, files)


def test_what_would_leave_rows_in_the_clear_is_refused(tarn):
    tarn.sql(
        f"CREATE TABLE t WITH ({KEY}) AS SELECT 1 AS id",
        "CREATE TABLE clear AS SELECT 1 AS id",
        "COPY t TO 'in' (FORMAT parquet, PER_THREAD_OUTPUT)",
    )
    [file] = tarn.location("t").glob("data/*")
    for sql, cause in {
        "ALTER TABLE t UNSET TBLPROPERTIES ('encryption.key-id')": "cannot be unset",
        f"ALTER TABLE clear SET PROPERTIES ({KEY})": "already stored in the clear",
        f"CREATE OR REPLACE TABLE clear WITH ({KEY}) AS SELECT 2": "already stored in the clear",
        f"CREATE TABLE u (id INT) WITH ({KEY}, 'format-version' = '2')": "format version 3",
        "CREATE TABLE u (id INT) WITH ('encryption.keyid' = 'main')": "there is no property",
        "ALTER SCHEMA main SET PROPERTIES ('Encryption.Key-Id' = 'main')": "there is no property",
        "CREATE TABLE u (id INT) WITH ('encryption.key-id' = '../main')": "cannot name a key file",
        "CREATE TABLE u (id INT) WITH ('encryption.key-id' = 'projects/p/keys/k')": "Google Cloud KMS",
        "ALTER TABLE t SET PROPERTIES ('tarn.publish' = 'delta')": "cannot be published",
        "CALL system.add_files('t', 'in')": "the table is encrypted",
    }.items():
        assert cause in error_of(tarn, sql), sql
    assert "is encrypted" in tarn.attempt("publish", "t", "--as", "delta").stderr
    assert "encrypted Parquet file" in tarn.attempt("load", "u", file).stderr
    assert "in the clear" in tarn.attempt("ingest", "t", "-", "--dead-letter", "clear", stdin='{"id": "x"}\n').stderr


def test_history_upkeep_and_rotation_keep_every_row_and_few_keys(tarn, tmp_path):
    tarn.run("key", "create", "next")
    tarn.sql(
        f"""CREATE TABLE t (id INT PRIMARY KEY, email VARCHAR)
        WITH ({KEY}, 'tarn.maintenance.listed-snapshots' = '5', 'tarn.maintenance.grace-ms' = '0',
              'write.parquet.compression-codec' = 'lz4')""",
        *(f"INSERT INTO t VALUES ({n}, 'e{n}')" for n in range(30)),
        "ALTER TABLE t CREATE BRANCH side",
        "UPDATE t SET email = 'new' WHERE id = 1",
    )
    first = tarn.sql('SELECT snapshot_id FROM "t$snapshots" ORDER BY committed_at')[0]["snapshot_id"]
    stored = {file: file.read_bytes() for file in tarn.location("t").rglob("*") if file.suffix in (".parquet", ".avro")}
    tarn.sql("ALTER TABLE t SET PROPERTIES ('encryption.key-id' = 'next')")
    (tmp_path / "keys/main.key").unlink()
    assert stored == {file: file.read_bytes() for file in stored}
    assert metadata_of(tarn)["metadata-log"] == []
    assert len(metadata_of(tarn)["encryption-keys"]) == len(metadata_of(tarn)["snapshots"]) + 1 < 15
    assert tarn.value(f"SELECT email FROM t FOR VERSION AS OF {first}") == "e0"
    assert tarn.value(f"SELECT count(*) FROM table_changes('t', {first})") == 31
    assert "duplicate" in error_of(tarn, "INSERT INTO t VALUES (7, 'again')").lower()

    tarn.run("compact", "t", "--all")
    tarn.sql("CALL system.forget('t', 'id = 2')", "CALL system.expire_snapshots('t', now())")
    tarn.run("check", "t")
    assert len(metadata_of(tarn)["encryption-keys"]) == len(metadata_of(tarn)["snapshots"]) + 1 == 3
    tarn.run("backup", tmp_path / "backup")
    restored = replace(tarn, folder=tmp_path / "restored")
    restored.run("restore", tmp_path / "backup")
    (restored.folder / "warehouse").rename(restored.folder / "moved")
    moved = restored.with_options("--warehouse", "moved")
    assert [moved.value(f"SELECT count(email) FROM {name}") for name in ("t", "t FOR VERSION AS OF 'side'")] == [29, 29]
    moved.sql("CREATE OR REPLACE TABLE t AS SELECT 1 AS id")
    assert traces(*(restored.folder / "moved").rglob("*")) == []


def test_a_server_runs_sql_on_them_and_refuses_other_engines_clear_files(tarn, spark):
    tarn.run("key", "create", "next")
    with serve(tarn, "--auth") as admin, connect(admin) as db:
        rows(db, f"CREATE TABLE t (id BIGINT PRIMARY KEY, s VARCHAR) WITH ({KEY})")
        rows(db, f"INSERT INTO t VALUES (1, '{PLANTED}')")
        analyst = admin.user("analyst", ("SELECT", "main.t"), ("CREATE", "main"))
        assert "tarn.keys" not in analyst.call("GET", TABLE)["config"]
        assert analyst.send("POST", "tarn/wrap-key", {"key-id": "main", "key": "AAAA"}).status == 403
        assert b"encrypted" in analyst.send("POST", f"{TABLE}/plan", {}).body

        # A key from a stolen metadata file is not unwrapped for another table.
        stolen = {"action": "add-encryption-key", "encryption-key": metadata_of(tarn)["encryption-keys"][0]}
        analyst.create_table("thief", properties={"format-version": "3"})
        change = set_properties(**{"encryption.key-id": "main"})
        change["updates"].append(stolen)
        assert b"not made for this table" in analyst.send("POST", "namespaces/main/tables/thief", change).body

        rows(db, "CREATE MASK hide ON t (s) FOR analyst USING ('x')")
        admin.call("POST", TABLE, set_properties(**{"encryption.key-id": "next"}))
        with connect(analyst) as masked:
            assert rows(masked, "FROM t") == [{"id": 1, "s": "x"}]
        client = admin.client(tarn)
        assert "there is no" in error_of(client, "FROM t")
        replace(client, variables=client.variables | tarn.variables).sql("INSERT INTO t VALUES (2, 'b')")

        rows(db, f"ALTER SCHEMA main SET PROPERTIES ({KEY})")
        catalog = spark.attach("encrypted", {"type": "rest", "uri": admin.url, "token": admin.token})
        for sql in (f"INSERT INTO {catalog}.main.empty VALUES (3)", f"CREATE TABLE {catalog}.main.u AS SELECT 1 AS id"):
            admin.send("POST", "namespaces/main/tables", {"name": "empty", "schema": SCHEMA})
            with pytest.raises(Exception, match="the table is encrypted"):
                spark.sql(sql)
        rows(db, "INSERT INTO empty VALUES (4)")
        assert (value(db, "SELECT count(*) FROM t"), value(db, "FROM empty")) == (2, 4)
    assert traces(*tarn.folder.glob("warehouse/catalog.db*"), *tarn.folder.glob("warehouse/main/[tu]-*/*/*")) == []

    (tarn.folder / "keys/next.key").unlink()
    with serve(tarn) as server, connect(server) as db:
        with pytest.raises(Error, match="there is no file"):
            rows(db, "FROM t")
        rows(db, "DROP TABLE t")


def test_other_engines_get_no_credential_that_writes_and_no_half_encrypted_commit(tarn, s3, bucket, tmp_path):
    remote = s3.tarn(tmp_path / "remote", bucket)
    with serve(replace(remote, variables=remote.variables | tarn.variables), "--auth") as admin:
        client = admin.client(remote)
        replace(client, variables=client.variables | tarn.variables).sql(f"CREATE TABLE t WITH ({KEY}) AS SELECT 1")
        loaded = admin.call("GET", TABLE)
        files = PyArrowFileIO(loaded["config"])
        with pytest.raises(OSError, match="ACCESS_DENIED"):
            files.new_output(loaded["metadata"]["location"] + "/data/x").create(overwrite=True).close()

    with serve(tarn) as server:
        made = server.create_table("t", properties={"encryption.key-id": "main"})
        [changed] = in_java("add-clear", tmp_path / "keys", made["metadata-location"])
        theirs = json.loads(Path(changed.removeprefix("file://")).read_text())
        updates = [{"action": "add-encryption-key", "encryption-key": key} for key in theirs["encryption-keys"]]
        updates.append({"action": "add-snapshot", "snapshot": theirs["snapshots"][0]})
        assert b"clear.parquet is not" in server.send("POST", TABLE, {"requirements": [], "updates": updates}).body


def test_a_master_key_in_aws_kms(tarn, tmp_path):
    keys = {"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "secret"}
    with start_moto(tmp_path / "moto") as url:
        kms = boto3.client("kms", "eu-west-1", endpoint_url=url, aws_access_key_id="id", aws_secret_access_key="secret")
        arn = kms.create_key()["KeyMetadata"]["Arn"]
        tarn = replace(tarn, variables=tarn.variables | keys | {"AWS_ENDPOINT_URL_KMS": url})
        tarn.sql(f"CREATE TABLE t WITH ('encryption.key-id' = '{arn}') AS SELECT 1 AS id")
        wrapped = base64.b64decode(metadata_of(tarn)["encryption-keys"][0]["encrypted-key-metadata"])
        assert len(kms.decrypt(KeyId=arn, CiphertextBlob=wrapped)["Plaintext"]) == 32
        assert tarn.value("FROM t") == 1
        assert "NotFoundException" in error_of(
            tarn, "ALTER TABLE t SET PROPERTIES ('encryption.key-id' = 'alias/absent')"
        )
        tarn.sql(f"ALTER TABLE t SET PROPERTIES ({KEY})")
    assert tarn.value("FROM t") == 1
