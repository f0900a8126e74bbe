"""Running and past statements, the lake's status, and its metrics."""

import json
import re
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import yaml
from adbc_driver_manager import Error

from harness.flight import connect, rows, value
from harness.paths import ROOT
from harness.rest import serve
from harness.servers import await_true
from harness.tarn import TarnError, parse_results

RUNAWAY = "SELECT sum(hash(i)) FROM range(9000000000000) r(i)"
FIND = "SELECT id, principal FROM running_statements() WHERE text LIKE 'SELECT sum(hash%'"


def person(admin, name):
    return admin.bearing(admin.issue(name))


@pytest.mark.parametrize("way", ["flight", "console", "client"])
def test_an_administrator_finds_and_cancels_a_runaway_query(tarn, admin, db, way):
    rows(db, "CREATE USER ann; CREATE USER bob")
    ann = person(admin, "ann")

    def run_away():
        if way == "console":
            return ann.send("POST", "tarn/sql", {"sql": RUNAWAY}).body.decode()
        if way == "client":
            return ann.client(tarn).attempt("sql", "-c", RUNAWAY).stderr
        with connect(ann) as hers, pytest.raises(Error) as caught:
            rows(hers, RUNAWAY)
        return str(caught.value)

    with ThreadPoolExecutor() as pool, connect(person(admin, "bob")) as bob:
        job = pool.submit(run_away)
        [found] = await_true(lambda: rows(db, FIND))
        try:
            assert found["principal"] == "ann"
            assert rows(bob, FIND) == []
            with pytest.raises(Error, match="statement"):
                rows(bob, f"CANCEL STATEMENT '{found['id']}'")
        finally:
            rows(db, f"CANCEL STATEMENT '{found['id']}'")
        assert "cancel" in job.result(60).lower()
        past = f"FROM statement_history() WHERE id = '{found['id']}'"
        assert [row["outcome"] for row in await_true(lambda: rows(db, past))] == ["cancelled"]
        assert rows(bob, past) == []


def test_a_local_command_is_cancelled_from_another(tarn):
    tarn.sql("CREATE TABLE t (n INT)")
    with tarn.start("sql", "-c", RUNAWAY) as process:
        try:
            [found] = await_true(lambda: tarn.sql(FIND))
            tarn.sql(f"CANCEL STATEMENT '{found['id']}'")
            assert process.wait(60) == 1
        finally:
            process.kill()
    assert tarn.sql(FIND) == []


def test_past_statements_have_their_figures_and_snapshots_their_authors(admin, db):
    rows(db, "CREATE USER ann; CREATE TABLE t AS FROM range(5000) r(i); GRANT MODIFY ON t TO ann")
    with connect(person(admin, "ann")) as ann:
        rows(ann, "INSERT INTO t VALUES (1), (2)")
        rows(ann, "SELECT i FROM t WHERE i % 2 = 0")
        with pytest.raises(Error):
            rows(ann, "SELECT missing FROM t")
        insert, select, failed = rows(ann, "FROM statement_history() ORDER BY number")
    assert [(it["principal"], it["rows"], it["outcome"]) for it in (insert, select)] == [
        ("ann", 2, "done"),
        ("ann", 2501, "done"),
    ]
    assert min(select["bytes"], select["memory_bytes"]) > 0
    assert (failed["outcome"], "missing" in failed["error"]) == ("failed", True)
    assert value(db, """SELECT summary['tarn.author'] FROM "t$snapshots" ORDER BY committed_at DESC LIMIT 1""") == "ann"


def test_secrets_and_forgotten_values_are_not_kept(tarn):
    tarn.sql("CREATE TABLE t AS SELECT 'ada-hush' AS email")
    for sql in (
        "CREATE SECRET (TYPE s3, KEY_ID 'a', SECRET 'hush')",
        "CREATE CATALOG c TYPE nothing (token = 'hush')",
        "CREATE CATALOG c TYPE nothing (uri = 'postgresql://me:hush@db/x') oops",
        "CREATE CATALOG c TYPE nothing (credential = $$hush$$",
        "SELECT 'postgresql://me:hush@db/x'::INT",
    ):
        tarn.attempt("sql", "-c", sql)
    tarn.sql("CALL system.forget('t', 'email = ''ada-hush''')")
    kept = tarn.sql("SELECT text, error FROM statement_history()")
    assert len(kept) >= 5
    assert "hush" not in json.dumps(kept)


def test_old_statements_go(tarn):
    tarn.sql("CREATE TABLE t (n INT)")
    with sqlite3.connect(tarn.folder / "warehouse/catalog.db") as database:
        database.execute("UPDATE statements SET keep_until_ms = keep_until_ms - 8 * 86400000")
    database.close()
    tarn.sql("INSERT INTO t VALUES (1)")
    assert [row["text"].strip() for row in tarn.sql("FROM statement_history()")] == ["INSERT INTO t VALUES (1)"]


def test_status_and_check_cover_the_whole_lake(tarn):
    tarn.sql("CREATE TABLE a AS SELECT random() AS n FROM range(50000); INSERT OVERWRITE a VALUES (1)")
    tarn.sql("CREATE SCHEMA s; CREATE TABLE s.b AS SELECT 1 AS n")
    (tarn.folder / "in.jsonl").write_text('{"n": 1}\n')
    tarn.ingest("c", "in.jsonl", "--name", "feed")
    tarn.run("check")
    (tarn.folder / "in.jsonl").write_text('{"n": 1}\n{"n": "x"}\n')
    with pytest.raises(TarnError):
        tarn.ingest("c", "in.jsonl", "--name", "feed")
    tables, [ingest], [totals] = parse_results(tarn.run("status", "--format", "json").stdout)
    assert [row["table"] for row in tables] == ["main.a", "main.c", "s.b"]
    assert 300_000 < tables[0]["history_bytes"] < tables[0]["bytes"] < totals["bytes"]
    assert (ingest["name"], ingest["state"], "in.jsonl" in ingest["last_error"]) == ("feed", "failed", True)

    Path(tarn.value("SELECT _file FROM s.b").removeprefix("file://")).unlink()
    shutil.rmtree(tarn.location("a") / "metadata")
    done = tarn.attempt("check")
    assert (done.returncode, "main.a" in done.stdout, "s.b" in done.stdout) == (1, True, True)
    assert tarn.value("SELECT list(name) FROM lake_status() WHERE problem IS NOT NULL") == ["a"]


def test_the_example_alerts_and_dashboard_use_the_server_s_metrics(tarn):
    (tarn.folder / "in.jsonl").write_text('{"n": 1}\n')
    tarn.ingest("hidden", "in.jsonl")
    (tarn.folder / "in.jsonl").write_text('{"n": 1}\n{"n": "x"}\n')
    tarn.attempt("ingest", "hidden", "in.jsonl")
    (tarn.folder / "more.jsonl").write_text('{"n": 2}\n')
    tarn.ingest("hidden", "more.jsonl", "--name", "more")
    tarn.sql("CREATE MATERIALIZED VIEW hidden_copy WITH (target_lag = '1 day') AS FROM hidden")
    with serve(tarn, "--auth") as admin:
        admin.call("GET", "namespaces")
        served = await_true(
            lambda: (text := admin.send("GET", "/metrics").body.decode()) and "tarn_lake" in text and text
        )
        others = admin.user("ann").send("GET", "/metrics").body.decode()
    assert re.search(r"^tarn_lake_tables\S* 2$", others, re.MULTILINE)
    assert "hidden" not in others
    assert re.search(r'^tarn_ingest_failing\{.*table="main.hidden".*\} 1$', served, re.MULTILINE)

    folder = ROOT / "packaging/monitoring"
    queries = [rule["expr"] for rule in yaml.safe_load((folder / "alerts.yml").read_text())["groups"][0]["rules"]]
    panels = json.loads((folder / "dashboard.json").read_text())["panels"]
    queries += [target["expr"] for panel in panels for target in panel["targets"]]
    assert set(re.findall(r"tarn_\w+", " ".join(queries))) <= set(re.findall(r"^tarn_\w+", served, re.MULTILINE))


def test_a_masked_reader_learns_nothing_from_a_table_s_status(tarn, admin, db):
    rows(db, "CREATE TABLE t (n INT); CREATE TABLE hidden (n INT); CREATE USER ann; GRANT SELECT ON t TO ann")
    (tarn.folder / "in.jsonl").write_text('{"n": "hush"}\n')
    tarn.attempt("ingest", "t", "in.jsonl")
    with connect(person(admin, "ann")) as ann:
        assert "hush" in value(ann, "SELECT last_error FROM ingest_status()")
        assert rows(ann, "SELECT name, bytes, problem FROM lake_status()") == [
            {"name": "t", "bytes": 0, "problem": None}
        ]
        rows(db, "CREATE MASK none ON t (n) FOR USER ann USING (0)")
        assert rows(ann, "FROM ingest_status()") == []
        assert value(ann, "SELECT bytes FROM lake_status()") is None
    assert "main.t" not in person(admin, "ann").send("GET", "/metrics").body.decode()
