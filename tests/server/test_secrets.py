"""No secret lies at rest, or crosses a network, in the clear."""

import json
import sqlite3
import stat
from contextlib import closing
from dataclasses import replace

import pytest

from harness.rest import serve
from harness.tarn import Tarn, TarnError

FAR = "SHOW TABLES FROM far.main"


@pytest.fixture
def far(tmp_path):
    """Another catalog, which has a table and needs a token."""
    other = Tarn(tmp_path / "other")
    other.sql("CREATE TABLE t (n INT)")
    with serve(other, "--auth") as server:
        yield server


def with_key(tarn, name):
    return replace(tarn, variables={"TARN_SECRET_KEY_FILE": str(tarn.folder / "keys" / name)})


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def files_holding(tarn, secret):
    files = [*tarn.folder.glob("*.*"), *tarn.folder.glob("warehouse/catalog.db*")]
    return [file.name for file in files if secret.encode() in file.read_bytes()]


def test_a_mounts_secret_needs_a_key_that_is_in_no_catalog_or_backup(stored, far):
    tarn = with_key(stored, "right")
    tarn.sql(f"CREATE CATALOG far TYPE rest (uri = '{far.url}', token = '{far.token}')")
    tarn.run("catalog", "backup", "backup.jsonl")
    assert files_holding(tarn, far.token) == []
    assert {mode(tarn.folder / name) for name in ("keys/right", "backup.jsonl")} == {0o600}
    restored = replace(tarn, options=("--catalog", "sqlite:restored.db"))
    restored.run("catalog", "restore", "backup.jsonl")
    assert tarn.sql(FAR) == restored.sql(FAR) == [{"name": "t"}]

    with pytest.raises(TarnError, match="set TARN_SECRET_KEY_FILE"):
        with_key(restored, "wrong").sql(FAR)
    assert with_key(restored, "wrong").sql("CREATE TABLE own AS SELECT 1 AS n", "FROM own") == [{"n": 1}]
    with closing(sqlite3.connect(tarn.folder / "restored.db", autocommit=True)) as database:
        database.execute("UPDATE mounts SET options = replace(options, '127.0.0.1', 'localhost')")
    with pytest.raises(TarnError, match="options have been changed"):
        restored.sql(FAR)
    (tarn.folder / "keys/right").chmod(0o644)
    with pytest.raises(TarnError, match="chmod 600"):
        tarn.sql(FAR)


def test_secrets_that_schema_4_stored_are_encrypted(stored, far, postgres):
    tarn = with_key(stored, "key")
    tarn.sql(f"CREATE CATALOG far TYPE rest (uri = '{far.url}')")
    options = json.dumps({"uri": far.url, "token": far.token})
    added = ("claimed_groups", "dropped_namespaces", "definers", "restores", "encrypted_tables", "leases", "statements")
    undo = f"""UPDATE mounts SET options = '{options}'; {"".join(f"DROP TABLE {table};" for table in added)}
        ALTER TABLE rules DROP COLUMN left_group; ALTER TABLE dropped_tables DROP COLUMN is_view;"""
    file = tarn.folder / "warehouse/catalog.db"
    if file.exists():
        with closing(sqlite3.connect(file)) as database:
            database.executescript(undo + "PRAGMA user_version = 4")
        file.chmod(0o644)
        assert files_holding(tarn, far.token) == ["catalog.db"]
    else:
        postgres.sql(f"SET search_path = {tarn.options[1].split('=')[1]}; {undo} UPDATE tarn_schema SET version = 4")
    assert tarn.sql(FAR) == [{"name": "t"}]
    tarn.run("catalog", "backup", "backup.jsonl")
    assert files_holding(tarn, far.token) == []
    assert not file.exists() or mode(file) == 0o600


def test_a_backup_of_schema_4_is_restored_with_its_secrets_encrypted(tarn, far):
    rows = [
        ("namespaces", ["main", "", "{}"]),
        ("namespaces", ["far", "", "{}"]),
        ("mounts", ["far", "rest", json.dumps({"uri": far.url, "token": far.token})]),
        ("principals", ["g", "GROUP", "1", "analysts", "1", "", "", "{}"]),
        ("rules", ["gone", "eu", "g", "", "true", "0"]),
    ]
    lines = [{"tarn-catalog-backup": 4}, *({"table": table, "row": row} for table, row in rows), {"rows": len(rows)}]
    (tarn.folder / "old").write_text("".join(json.dumps(line) + "\n" for line in lines))
    tarn.run("catalog", "restore", "old")
    assert (tarn.sql(FAR), files_holding(tarn, far.token)) == ([{"name": "t"}], [])


def test_only_its_owner_can_read_the_catalog(admin, tarn):
    admin.create_table("t")
    assert [mode(tarn.folder / f"warehouse/catalog.db{suffix}") for suffix in ("", "-wal", "-shm")] == [0o600] * 3


def test_a_restore_revives_no_token(admin, tarn):
    ann = admin.user("ann")
    tarn.run("catalog", "backup", "backup.jsonl")
    for name, options, status in [("restored", (), 401), ("moved", ("--keep-tokens",), 200)]:
        restored = tarn.with_options("--catalog", f"sqlite:{name}.db")
        assert ("tarn access token" in restored.run("catalog", "restore", "backup.jsonl", *options).stderr) == (
            status == 401
        )
        with serve(restored, "--auth") as server:
            assert server.bearing(ann.token).send("GET", "config").status == status


@pytest.mark.parametrize("option", ["--listen", "--flight-listen"])
def test_beyond_loopback_tokens_need_tls(tarn, option):
    # This address is reserved for documentation, so no machine can listen on it.
    command = ["serve", "--auth", option, "192.0.2.1:0", *(["--listen", "127.0.0.1:0"] if option != "--listen" else [])]
    assert "add --tls-cert and --tls-key, or --behind-tls-proxy" in tarn.attempt(*command).stderr
    assert "choose another address" in tarn.attempt(*command, "--behind-tls-proxy").stderr
