"""Materialized views on a server: their schedule, their owner's rights, and what others see of them."""

import json
import re
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from pyiceberg.catalog import load_catalog

from harness import wire
from harness.rest import serve
from harness.tarn import Tarn, TarnError

TOTALS = "SELECT region, sum(total)::INT AS total FROM shop.orders GROUP BY ALL"


@pytest.fixture
def admin(tarn):
    tarn.sql(
        "CREATE SCHEMA shop; CREATE SCHEMA reports",
        "CREATE TABLE shop.orders AS FROM (VALUES ('eu', 1), ('us', 2)) v(region, total)",
    )
    with serve(tarn, "--auth", upkeep=True) as started:
        yield started


@pytest.fixture
def ann(admin):
    return admin.user("ann", ("SELECT", "shop.orders"), ("CREATE", "reports"))


def run(server, *statements):
    with wire.connect(server) as connection:
        cursors = [connection.execute(sql) for sql in statements]
        return cursors[-1].fetchall() if cursors[-1].description else cursors[-1].statusmessage


def wait_for(tarn, query, wanted):
    deadline = time.monotonic() + 60
    while (found := tarn.value(query)) != wanted and time.monotonic() < deadline:
        time.sleep(0.1)
    assert found == wanted


def test_the_server_refreshes_views_on_views_as_their_owner(tarn, admin, ann):
    run(
        ann,
        f"CREATE MATERIALIZED VIEW reports.regions AS {TOTALS}",
        """CREATE MATERIALIZED VIEW reports.whole WITH (target_lag = '1 second')
        AS SELECT sum(total)::INT / 2 AS half FROM regions""",
    )
    tarn.sql("INSERT INTO shop.orders VALUES ('eu', 10)")
    wait_for(tarn, "SELECT half FROM reports.whole", 6)
    assert tarn.sql("""SELECT DISTINCT summary['tarn.author'] AS who FROM reports."whole$snapshots" """) == [
        {"who": "ann"}
    ]
    time.sleep(1.5)
    assert tarn.value('SELECT count(*) FROM reports."regions$refreshes"') == 2
    metrics = admin.send("GET", "/metrics").body.decode()
    assert re.search(r'^tarn_view_staleness_seconds\{.*view="reports.whole".*\} 0$', metrics, re.MULTILINE)
    assert 'input="reports.regions"' in metrics

    run(admin, "REVOKE SELECT ON shop.orders FROM ann", "INSERT INTO shop.orders VALUES ('eu', 100)")
    state = "SELECT state FROM materialized_views() WHERE name = 'whole'"
    wait_for(tarn, state, "failed")
    assert tarn.value("SELECT half FROM reports.whole") == 6
    assert "reports.whole" in tarn.run("status").stdout
    run(admin, "GRANT SELECT ON shop.orders TO ann")
    wait_for(tarn, state, "fresh")
    assert tarn.value("SELECT half FROM reports.whole") == 56


def test_the_server_refreshes_a_view_that_was_made_without_it(tarn, admin):
    tarn.sql(f"CREATE MATERIALIZED VIEW v WITH (target_lag = '1 second') AS {TOTALS}", "DELETE FROM shop.orders")
    wait_for(tarn, "SELECT count(*) FROM v", 0)
    assert run(admin, "EXPLAIN REFRESH MATERIALIZED VIEW v")[0][:2] == ("main.v", "none")


@pytest.mark.parametrize(
    "rule",
    [
        "ROW FILTER r ON shop.orders FOR USER ann USING (total > 1)",
        "MASK r ON shop.orders (region) FOR USER ann USING ('?')",
    ],
)
def test_nobody_can_refresh_past_the_owners_rule(tarn, admin, ann, rule):
    assert run(ann, f"CREATE MATERIALIZED VIEW reports.v AS {TOTALS}") == "CREATE MATERIALIZED VIEW"
    run(admin, f"CREATE {rule}", "INSERT INTO shop.orders VALUES ('secret', 1)")
    for caller in (ann, admin):
        with pytest.raises(psycopg.Error, match="row filter or mask"):
            run(caller, "REFRESH MATERIALIZED VIEW reports.v")
    for cli in (tarn, admin.client(tarn)):
        with pytest.raises(TarnError, match="row filter or mask"):
            cli.sql("REFRESH MATERIALIZED VIEW reports.v")
    with pytest.raises(psycopg.Error, match="row filter or mask"):
        run(ann, f"CREATE MATERIALIZED VIEW reports.other AS {TOTALS}")
    assert run(ann, "FROM reports.v ORDER BY ALL") == [("eu", 1), ("us", 2)]


def test_a_view_in_its_query_cannot_lead_it_elsewhere(tarn, admin, ann):
    run(ann, "CREATE VIEW reports.mine AS SELECT region FROM shop.orders")
    run(admin, "CREATE TABLE shop.pay AS SELECT 'secret' AS region", "CREATE MATERIALIZED VIEW reports.v AS FROM mine")
    run(admin, "CREATE OR REPLACE VIEW reports.mine AS SELECT region FROM shop.pay")
    with pytest.raises(psycopg.Error, match=r"did not read shop\.pay"):
        run(admin, "REFRESH MATERIALIZED VIEW reports.v")
    with pytest.raises(psycopg.Error, match="audit_log"):
        run(admin, "CREATE MATERIALIZED VIEW reports.log AS FROM audit_log()")
    assert tarn.value("SELECT count(*) FROM reports.v WHERE region = 'secret'") == 0


def test_it_is_granted_masked_and_read_as_a_table(tarn, admin, ann):
    run(ann, f"CREATE MATERIALIZED VIEW reports.v PARTITIONED BY (region) AS {TOTALS}")
    run(admin, "UPDATE shop.orders SET total = 5 WHERE total = 1")
    assert run(ann, "REFRESH MATERIALIZED VIEW reports.v") == "REFRESH MATERIALIZED VIEW"
    bob = admin.user("bob", ("SELECT", "reports.v"))
    table = load_catalog("tarn", uri=bob.url, token=bob.token).load_table("reports.v")
    assert sorted(table.scan().to_arrow()["total"].to_pylist()) == [2, 5]
    [source] = json.loads(table.current_snapshot().summary["refresh-state"])["source-states"]
    assert (source["type"], source["name"]) == ("table", "orders")
    assert tarn.value(f"SELECT max(total) FROM shop.orders FOR VERSION AS OF {source['snapshot-id']}") == 5
    version = admin.call("GET", "namespaces/reports/views/v$definition")["metadata"]["versions"][0]
    assert version["storage-table"] == {"namespace": ["reports"], "name": "v"}
    with pytest.raises(psycopg.Error, match="lack SELECT"):
        run(bob, "REFRESH MATERIALIZED VIEW reports.v")
    run(ann, "CREATE MASK m ON reports.v (total) FOR USER bob USING (0)")
    assert run(bob, "SELECT sum(total)::INT FROM reports.v") == [(0,)]


def test_it_reads_a_table_as_anothers_view_of_it_does(admin, ann):
    run(admin, f"CREATE MATERIALIZED VIEW shop.regions AS {TOTALS}", "GRANT SELECT ON shop.regions TO ann")
    gap = "SELECT sum(total) - (SELECT sum(total) FROM shop.regions) AS gap, count(*) AS n FROM shop.orders"
    run(ann, f"CREATE MATERIALIZED VIEW reports.gap AS {gap}")
    run(admin, "INSERT INTO shop.orders VALUES ('eu', 4)")
    assert run(ann, "REFRESH MATERIALIZED VIEW reports.gap", "FROM reports.gap") == [(0, 2)]
    assert run(ann, "SELECT state FROM materialized_views()") == [("stale",)]
    run(admin, "REFRESH MATERIALIZED VIEW shop.regions", "INSERT INTO shop.orders VALUES ('eu', 8)")
    assert run(ann, "REFRESH MATERIALIZED VIEW reports.gap", "FROM reports.gap") == [(0, 3)]


def test_refreshes_race_each_other_and_maintenance(tarn, differences):
    queries = {"copied": "FROM t", "totals": "SELECT n % 3 AS k, count(*) AS rows FROM t GROUP BY ALL"}
    tarn.sql("CREATE TABLE t (n INT)", *(f"CREATE MATERIALIZED VIEW {name} AS {sql}" for name, sql in queries.items()))
    refresh = [f"REFRESH MATERIALIZED VIEW {name}" for name in queries]

    def work(worker):
        for n in range(6):
            tarn.sql(f"INSERT INTO t VALUES ({worker + n})", *refresh, "CALL system.maintain()")

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, range(3)))
    assert differences(tarn, queries, *refresh) == {}


def test_a_restored_view_goes_on_incrementally(tarn, tmp_path, differences):
    queries = {"v": "SELECT n % 2 AS k, sum(n) AS total FROM t GROUP BY ALL"}
    tarn.sql("CREATE TABLE t AS FROM range(9) r(n)", f"CREATE MATERIALIZED VIEW v AS {queries['v']}")
    tarn.run("backup", tmp_path / "backup")
    restored = Tarn(tmp_path / "restored")
    restored.run("restore", tmp_path / "backup")
    assert differences(restored, queries, "DELETE FROM t WHERE n = 3", "REFRESH MATERIALIZED VIEW v") == {}
    assert restored.value('SELECT last(method) FROM "v$refreshes"') == "incremental"


def test_forgotten_rows_leave_the_view_and_its_history(tarn):
    tarn.sql(
        "CREATE TABLE t AS FROM (VALUES ('ada'), ('bob')) v(name)",
        "CREATE MATERIALIZED VIEW v AS FROM t",
        *(f"CALL system.forget('{table}', 'name = ''ada''')" for table in ("t", "v")),
        "INSERT INTO t VALUES ('eve')",
        "REFRESH MATERIALIZED VIEW v",
    )
    assert tarn.value("SELECT list(name ORDER BY name) FROM v") == ["bob", "eve"]
    assert tarn.value("SELECT count(*) FROM 'warehouse/main/*/data/*.parquet' WHERE name = 'ada'") == 0
