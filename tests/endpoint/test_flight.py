"""Flight SQL, through the ADBC and JDBC drivers."""

import json
import os
import re
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing
from datetime import UTC, date, datetime
from decimal import Decimal
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import pyarrow as pa
import pytest
from adbc_driver_flightsql import DatabaseOptions
from adbc_driver_manager import Error
from pyarrow import flight

from harness import engines
from harness.flight import await_idle, connect, connect_to, rows, ticks, value
from harness.other_formats import delta_rs
from harness.paths import java
from harness.relay import start_relay
from harness.rest import serve
from harness.servers import make_certificate

ENDLESS = "SELECT count(*) FROM range(1000000000000000) r(i) WHERE i % 7 = 8"


def once_busy(worker, act):
    """Acts in the background, when the process has been computing for a while."""
    start = ticks(worker)

    def wait():
        while ticks(worker) < start + 30:
            time.sleep(0.05)
        act()

    threading.Thread(target=wait, daemon=True).start()


def test_types_survive_a_bulk_load_and_a_query(tarn, db):
    table = pa.table(
        {
            "id": [1, None],
            "text": ["é\0'", ""],
            "price": pa.array([Decimal("1.50"), None], pa.decimal128(9, 2)),
            "day": [date(2026, 2, 28), None],
            "seen": [datetime(2026, 1, 1, 0, 0, 0, 123456, UTC), None],
            "nest": [{"a": [1.5, None]}, None],
            "bytes": [b"\xff", None],
        }
    )
    with db.cursor() as cursor:
        assert cursor.adbc_ingest('a "b"', table) == 2
        with pytest.raises(Error, match="already exists"):
            cursor.adbc_ingest('a "b"', table)
        with pytest.raises(Error, match="does not exist"):
            cursor.adbc_ingest("t", table, "append")
        for mode, count in [("create_append", 2), ("append", 4), ("replace", 2)]:
            cursor.adbc_ingest("t", table, mode)
            assert value(db, "SELECT count(*) FROM t") == count
    assert rows(db, 'FROM "a ""b""" ORDER BY id') == table.to_pylist()
    assert engines.PyIceberg().read(tarn.metadata_uri("t")).to_pylist() == table.to_pylist()


def test_a_load_that_fails_midway_commits_nothing(db):
    def batches():
        yield pa.record_batch({"id": [1]})
        raise ValueError("the source broke")

    rows(db, "CREATE TABLE t (id BIGINT)")
    with db.cursor() as cursor, pytest.raises(Error):
        cursor.adbc_ingest("t", pa.RecordBatchReader.from_batches(pa.schema({"id": pa.int64()}), batches()), "append")
    assert rows(db, "FROM t") == []


def test_parameters(db):
    rows(db, "CREATE TABLE t (id INT PRIMARY KEY, name VARCHAR)")
    with db.cursor() as cursor:
        cursor.executemany("INSERT INTO t VALUES (?, ?)", [(n, f"'{n}") for n in range(3000)])
        assert cursor.rowcount == 3000
        cursor.executemany("UPDATE t SET name = $2 WHERE id = $1", [(1, "a"), (2, None), (-1, "c")])
        assert cursor.rowcount == 2
        with pytest.raises(Error):
            cursor.executemany("UPDATE t SET name = ?::INT::VARCHAR WHERE id = 5", [("1",), ("x",)])
        cursor.execute("INSERT OR REPLACE INTO t VALUES (?, ?)", (3, "new"))
        assert cursor.adbc_prepare("FROM t WHERE id = ?").types == [pa.int32()]
        assert cursor.adbc_execute_schema("SELECT name FROM t").names == ["name"]
        with pytest.raises(Error, match="1 parameters, but 2"):
            cursor.execute("FROM t WHERE id = ?", (1, 2))
    assert value(db, """SELECT count(*) FROM "t$snapshots" WHERE operation = 'append'""") == 1
    assert value(db, "SELECT list(name ORDER BY id) FROM t WHERE id <= ?", 5) == ["'0", "a", None, "new", "'4", "'5"]
    assert value(db, "SELECT ? || ?", "a", "b") == "ab"


def test_transactions(admin, db):
    rows(db, "CREATE TABLE t AS SELECT 1 AS n")
    with connect(admin, autocommit=False) as one, connect(admin, autocommit=False) as other:
        rows(one, "INSERT INTO t VALUES (2)")
        assert (value(one, "SELECT sum(n) FROM t"), value(db, "SELECT sum(n) FROM t")) == (3, 1)
        one.rollback()
        rows(one, "CREATE TEMP TABLE mine AS SELECT 5 AS n")
        with one.cursor() as short, one.cursor() as long:
            long.execute("FROM range(1000000000)")
            assert long.fetchone() == (0,)
            short.execute("FROM mine")
            assert short.fetchall() == [(5,)]
        rows(one, "UPDATE t SET n = (FROM mine)")
        rows(other, "UPDATE t SET n = 7")
        with pytest.raises(Error, match="driver's own call"):
            rows(one, "COMMIT")
        one.commit()
        with pytest.raises(Error, match="conflict"):
            other.commit()
    assert value(db, "FROM t") == 5


@pytest.mark.parametrize("statement", ["BEGIN; DELETE FROM t", "USE main", "CREATE TEMP VIEW v AS FROM t"])
def test_a_client_that_keeps_no_session_is_refused_what_would_be_lost(admin, db, statement):
    rows(db, "CREATE TABLE t AS SELECT 1 AS n")
    assert "nothing was run" in admin.send("POST", "lake/tarn/sql", {"sql": statement}).json["error"]["message"]
    script = "SET TimeZone = 'Asia/Tokyo'; BEGIN; INSERT INTO t FROM t; COMMIT; SELECT sum(n) FROM t"
    assert admin.call("POST", "lake/tarn/sql", {"sql": script})["rows"] == [["2"]]


def test_results_stream_and_end_with_their_reader(admin, db):
    with db.cursor() as cursor:
        cursor.execute("SELECT i, repeat('x', 5000) AS wide FROM range(1000000000000) r(i)")
        assert [row[0] for row in cursor.fetchmany(40000)] == list(range(40000))
    await_idle(*admin.workers())
    with pytest.raises(Error, match="late"):
        rows(db, "SELECT if(i < 900000, i, error('late')) FROM range(1000000) r(i)")


def test_cancelling(admin, db):
    rows(db, "SELECT 1")
    [worker] = admin.workers()
    with db.cursor() as cursor:
        once_busy(worker, cursor.adbc_cancel)
        with pytest.raises((Error, pa.ArrowException, OSError), match=r"(?i)cancel"):
            cursor.execute(ENDLESS).fetchall()
    await_idle(worker)
    assert (value(db, "SELECT 1"), admin.workers()) == (1, [worker])


def test_an_error_keeps_its_kind(tarn, db):
    rows(db, "CREATE TABLE t AS SELECT 1 AS n")
    for file in (tarn.location("t") / "data").iterdir():
        file.write_text("not Parquet")
    for sql, status in [
        ("SELECT m FROM t", "INVALID_ARGUMENT"),
        ("FROM glob('*')", "UNAUTHORIZED"),
        ("FROM t", "UNKNOWN"),
    ]:
        with pytest.raises(Error) as failure:
            rows(db, sql)
        assert failure.value.status_code.name == status, failure.value


def test_a_transaction_outlives_its_connection_and_is_rolled_back_if_nobody_commits_it(tarn, admin, db):
    """A proxy may close its connection to the server between two calls."""
    rows(db, "CREATE TABLE t (n INT)")
    program = f"""import os; from harness.flight import connect_to, rows
connection = connect_to({admin.flight_url!r}, {admin.token!r}, autocommit=False)
rows(connection, "INSERT INTO t VALUES (2)"); os._exit(0)"""
    subprocess.run([sys.executable, "-c", program], check=True)
    with start_relay(admin.flight_url) as relay, connect_to(relay.url, admin.token, autocommit=False) as proxied:
        rows(proxied, "INSERT INTO t VALUES (1)")
        relay.close_connections()
        time.sleep(17)
        proxied.commit()
    assert value(db, "FROM t") == 1
    admin.process.terminate()
    admin.process.wait()
    assert len(list(tarn.location("t").glob("data/*"))) == 1


def test_limits_of_time_and_memory(tarn):
    with (
        serve(tarn, "--sql-timeout", "1s") as server,
        connect(server) as db,
        pytest.raises(Error, match="sql-timeout"),
    ):
        rows(db, f"CREATE TABLE t AS {ENDLESS}")
    with serve(tarn, "--sql-memory", "100MB") as server, connect(server) as db:
        for greedy in ("SELECT list(i) FROM range(1000000000) r(i)", "SELECT len(repeat(repeat('x', 50000), 50000))"):
            with pytest.raises(Error, match="sql-memory"):
                rows(db, greedy)
        assert rows(db, "SHOW TABLES") == []


def test_a_crash_harms_nobody_else(admin, db):
    ann = admin.user("ann", ("CREATE", "main"))
    with connect(ann, autocommit=False) as hers:
        rows(hers, "CREATE TABLE t AS SELECT 1 AS n")
        [spared] = admin.workers()
        rows(db, "SELECT 1")
        [doomed] = set(admin.workers()) - {spared}
        once_busy(doomed, lambda: os.kill(doomed, signal.SIGSEGV))
        with pytest.raises(Error, match="process that ran your SQL ended"):
            rows(db, ENDLESS)
        hers.commit()
    assert value(db, "FROM t") == 1


def test_each_statement_runs_as_its_caller(admin, db):
    rows(db, "CREATE TABLE t AS SELECT 1 AS n; CREATE TABLE hidden AS FROM t; CREATE VIEW v AS FROM hidden")
    ann = admin.user("ann", ("SELECT", "main.t"), ("SELECT", "main.v"))
    with connect(ann) as hers:
        assert value(hers, "FROM t") == 1
        for statement in ("FROM hidden", "FROM v", "INSERT INTO t VALUES (2)", "DROP TABLE t", "CREATE USER bob"):
            with pytest.raises(Error, match="GRANT"):
                rows(hers, statement)
        assert {row["name"] for row in rows(hers, "SHOW TABLES")} == {"t", "v"}
        rows(db, "ALTER USER ann DISABLE")
        with pytest.raises(Error, match="UNAUTHENTICATED"):
            rows(hers, "FROM t")
    assert value(db, "SELECT count(*) FROM audit_log() WHERE principal = 'ann' AND action = 'load-table'") > 0


def test_a_ticket_serves_only_its_owner(admin, db):
    ann = admin.user("ann")
    with db.cursor() as cursor, connect(ann) as hers, hers.cursor() as thief:
        [partition], _ = cursor.adbc_execute_partitions("SELECT 42")
        with pytest.raises(Error, match="not open"):
            thief.adbc_read_partition(partition)
        cursor.adbc_read_partition(partition)
        assert cursor.fetchall() == [(42,)]


def test_catalog_metadata(db):
    rows(db, "CREATE SCHEMA shop; CREATE TABLE shop.a_b (id INT); CREATE VIEW shop.axb AS FROM shop.a_b")

    def tables(**filters):
        [catalog] = db.adbc_get_objects(db_schema_filter="s%p", **filters).read_all().to_pylist()
        [schema] = catalog["catalog_db_schemas"]
        return [(table["table_name"], table["table_type"]) for table in schema["db_schema_tables"]]

    assert tables(table_name_filter="a_b") == [("a_b", "TABLE"), ("axb", "VIEW")]
    assert tables(table_types_filter=["VIEW"], depth="tables") == [("axb", "VIEW")]
    assert db.adbc_get_table_schema("a_b", db_schema_filter="shop").types == [pa.int32()]
    assert db.adbc_get_table_types() == ["TABLE", "VIEW"]
    assert db.adbc_get_info()["vendor_name"] == "Tarn"


def test_tls_and_sign_in(tarn):
    with serve(tarn, "--auth", *make_certificate(tarn.folder)) as server:
        trust = {DatabaseOptions.TLS_ROOT_CERTS.value: (tarn.folder / "cert.pem").read_text()}
        with connect(server, options=trust) as db:
            assert value(db, "SELECT 1") == 1
        for caller, options in [(server, {}), (server.bearing(""), trust), (server.bearing("hush"), trust)]:
            with connect(caller, options=options) as db, pytest.raises(Error, match=r"certificate|UNAUTHENTICATED"):
                rows(db, "SELECT 1")
        assert "hush" not in server.log.read_text()


def test_an_oauth_client_signs_in_with_its_id_and_secret(admin):
    client = admin.call("POST", "access/tokens", {"principal": "admin", "type": "client"})
    with connect(admin.bearing(""), options={"username": client["id"], "password": client["secret"]}) as db:
        assert value(db, "SELECT 1") == 1
    with pytest.raises(flight.FlightUnauthenticatedError):
        flight.connect(admin.flight_url).authenticate_basic_token(client["id"], "wrong")


def test_an_open_server_takes_only_loopback(tarn):
    done = tarn.attempt("serve", "--listen", "127.0.0.1:0", "--flight-listen", "tarn.invalid:0")
    assert (done.returncode, "only a loopback address" in done.stderr) == (1, True)


def test_the_server_publishes_what_the_endpoint_commits(tarn):
    tarn.sql("CREATE TABLE t (n INT) WITH ('tarn.publish' = 'delta')")
    folder = tarn.location("t")
    with serve(tarn, upkeep=True) as server, connect(server) as db:
        rows(db, "INSERT INTO t VALUES (1)")
        while not tarn.sql(f"FROM delta_scan('{folder}')"):
            time.sleep(0.1)
    assert delta_rs(folder).to_pylist() == [{"n": 1}]


def test_jdbc(admin):
    url = admin.flight_url.replace("grpc", "jdbc:arrow-flight-sql") + "?useEncryption=false"
    program = str(Path(__file__).with_name("FlightJdbc.java"))
    command = java("flight", "--add-opens=java.base/java.nio=ALL-UNNAMED", program, url, admin.token)
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.stdout.splitlines() == [
        "2",
        "n3 1.50 2026-02-28",
        "t",
        "2",
        "lake",
        "main",
        "t TABLE",
        "id INTEGER name VARCHAR price DECIMAL day DATE",
        "id",
        "Tarn []",
        "true",
        "true",
        "3",
    ], done.stderr


def test_a_bulk_load_changes_no_value(db):
    rows(db, "CREATE TABLE t (n BIGINT, s STRUCT(x INT))")
    with db.cursor() as cursor:
        for columns, cause in [({"n": [1.5]}, "column n: 1.5 does not fit"), ({"s": [{"x": 2, "y": 3}]}, "field s.y")]:
            with pytest.raises(Error, match=cause):
                cursor.adbc_ingest("t", pa.table(columns), mode="append")
        cursor.adbc_ingest("t", pa.table({"n": [2.0]}), mode="append")
        cursor.adbc_ingest("times", pa.table({"seen": pa.array([10**9], pa.timestamp("ns"))}))
    assert value(db, "SELECT [n, epoch(seen)] FROM t, times") == [2, 1]


def test_sql_knows_its_caller(admin, db):
    rows(db, "CREATE VIEW me AS SELECT current_user AS name")
    with connect(admin.user("ann", ("SELECT", "main"))) as hers:
        assert value(hers, "SELECT [name, current_user, session_user] FROM me") == ["ann"] * 3


def test_the_last_administrator_stays_one(db):
    with pytest.raises(Error, match="no administrator"):
        rows(db, "REVOKE OWNERSHIP ON CATALOG FROM admin")
    rows(db, "CREATE USER bo; GRANT OWNERSHIP ON CATALOG TO bo; REVOKE OWNERSHIP ON CATALOG FROM admin")


def test_the_server_accepts_no_property_that_makes_a_table_unreadable(admin, db):
    rows(db, "CREATE TABLE t AS SELECT 1 AS id")
    update = {"action": "set-properties", "updates": {"encryption.key-id": "k"}}
    reply = admin.send("POST", "namespaces/main/tables/t", {"requirements": [], "updates": [update]})
    assert "already stored in the clear" in str(reply.body)
    assert value(db, "FROM t") == 1


def test_every_listing_of_columns_works(db):
    rows(db, "CREATE TABLE t (id INT); CREATE VIEW v AS FROM t")
    assert [(row["name"], row["column_names"]) for row in rows(db, "SHOW ALL TABLES")] == [("t", ["id"]), ("v", ["id"])]
    assert value(db, "SELECT count(*) FROM information_schema.columns WHERE table_catalog = 'lake'") == 2
    for hidden in ("duckdb_logs", "duckdb_logs()", "pg_settings", "duckdb_settings()"):
        with pytest.raises(Error, match="is not allowed here"):
            rows(db, f"FROM {hidden}")


def test_a_refusal_names_a_grant_that_can_be_run(admin, db):
    rows(db, "CREATE TABLE t (id INT); CREATE TABLE other (id INT)")
    with connect(admin.user("ann", ("SELECT", "main.other"))) as ann:
        with pytest.raises(Error, match="GRANT SELECT") as refusal:
            rows(ann, 'FROM "t$refs"')
        rows(db, re.findall(r"GRANT SELECT .* TO \w+ ann", str(refusal.value))[0])
        assert rows(ann, 'FROM "t$refs"') == []


def test_a_console_client_that_leaves_takes_its_query_with_it(admin):
    admin.call("POST", "tarn/sql", {"sql": "SELECT 1"})
    [worker] = admin.workers()
    with closing(HTTPConnection(urlsplit(admin.url).netloc)) as client:
        body = json.dumps({"sql": "SELECT sum(hash(i)) FROM range(1000000000000) t(i)"})
        headers = {"Authorization": f"Bearer {admin.token}", "Content-Type": "application/json"}
        client.request("POST", "/v1/tarn/sql", body, headers)
        idle = ticks(worker)
        while ticks(worker) < idle + 20:
            time.sleep(0.05)
    await_idle(worker)
    assert admin.workers() == [worker]
