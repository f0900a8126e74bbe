"""The upkeep that `tarn serve` does by itself."""

import random
import time
from contextlib import ExitStack
from pathlib import Path

import pyarrow as pa

from harness import clusters, engines
from harness.rest import serve
from harness.tarn import Tarn


def eventually(tarn, query, expected):
    deadline = time.monotonic() + 240
    while (found := tarn.value(query)) != expected:
        assert time.monotonic() < deadline, (found, tarn.sql('FROM "t$maintenance_runs"'))
        time.sleep(0.2)


def compactions(table="t"):
    return f"""FROM "{table}$maintenance_runs" WHERE service = 'compact'"""


def test_any_engine_s_small_files_are_merged_and_history_follows_its_schema_s_retention(tarn):
    with serve(tarn, upkeep=True) as server:
        client = server.client(tarn)
        catalog = engines.pyiceberg_catalog(client.run("connect", "pyiceberg").stdout)
        rows = pa.table({"id": [1]})
        table = catalog.create_table("main.t", rows.schema)
        for _ in range(8):
            table.append(rows)
        eventually(client, f"SELECT count(*) {compactions()}", 1)
        assert client.value('SELECT [count(*), (SELECT count(*) FROM "t$snapshots")] FROM "t$files"') == [1, 9]
        assert 'tarn_upkeep_runs_total{outcome="done",service="compact"} 1' in str(server.send("GET", "/metrics").body)

        policy = {"history.expire.max-snapshot-age-ms": "1", "tarn.maintenance.grace-ms": "500"}
        catalog.update_namespace_properties("main", updates=policy)
        eventually(client, """SELECT count(*) FROM "t$maintenance_runs" WHERE service = 'delete'""", 1)
        assert len(list(client.location("t").rglob("*.parquet"))) == 1
        assert len(catalog.load_table("main.t").scan().to_arrow()) == 8


def test_replicas_share_the_work(tarn):
    names = [f"t{number}" for number in range(12)]
    for name in names:
        tarn.sql(f"CREATE TABLE {name} (id INT)", *[f"INSERT INTO {name} VALUES (1)"] * 8)
    with ExitStack() as stack:
        for _ in range(3):
            stack.enter_context(serve(tarn, upkeep=True))
        for name in names:
            eventually(tarn, f"SELECT count(*) {compactions(name)}", 1)
    assert [run["outcome"] for name in names for run in tarn.sql(compactions(name))] == ["done"] * len(names)


def test_upkeep_has_its_own_threads_and_memory(tmp_path):
    def compact(threads, memory):
        tarn = Tarn(tmp_path / f"{threads}-{memory}", ("--threads", "2", "--memory-limit", "4GB"))
        tarn.sql(
            "CREATE TABLE t (s VARCHAR) WITH ('tarn.maintenance.cluster-by' = 's')",
            *["INSERT INTO t SELECT repeat(md5(i::VARCHAR), 20000) FROM range(20) r(i)"] * 8,
        )
        most = 0
        with serve(tarn, "--upkeep-threads", threads, "--upkeep-memory", memory, upkeep=True) as server:
            tasks, deadline = Path(f"/proc/{server.process.pid}/task"), time.monotonic() + 240
            while b"tarn_upkeep_runs_total{" not in server.send("GET", "/metrics").body:
                assert time.monotonic() < deadline
                most = max(most, len(list(tasks.iterdir())))
            eventually(tarn, f"SELECT count(*) > 0 {compactions()}", True)
        assert tarn.value("SELECT count(*) FROM t") == 160
        return most, tarn.sql(compactions())[0]

    (few, run), (many, _) = compact("1", "2GB"), compact("12", "2GB")
    assert run["outcome"] == "done"
    assert many >= few + 8
    _, starved = compact("1", "32MB")
    assert (starved["outcome"], "memory" in starved["detail"]) == ("failed", True)


def test_a_lease_keeps_upkeep_away(tarn):
    tarn.sql("CREATE TABLE t (id INT)", *["INSERT INTO t VALUES (1)"] * 8)
    with serve(tarn) as server:
        for ms, outcome in [(60_000, "yielded"), (0, "done")]:
            lease = {"holder": "another", "ms": ms, "forces": False}
            server.call("POST", "namespaces/main/tables/t/upkeep", {"lease": lease})
            assert server.client(tarn).sql("CALL system.maintain('t')")[0]["outcome"] == outcome


def test_an_edited_manifest_does_not_make_the_server_copy_another_table_s_rows(tarn):
    tarn.sql("CREATE TABLE secret AS SELECT 42::BIGINT AS id", "CREATE TABLE t (id BIGINT)")
    with serve(tarn) as server:
        catalog = engines.pyiceberg_catalog(server.client(tarn).run("connect", "pyiceberg").stdout)
        file = tarn.folder / "elsewhere.parquet"
        tarn.sql(f"COPY secret TO '{file}'")
        catalog.load_table("main.t").add_files([str(file)])
    tarn.sql(*["INSERT INTO t VALUES (1)"] * 7)
    with serve(tarn, upkeep=True):
        eventually(tarn, f"SELECT count(*) {compactions()}", 1)
    [run] = tarn.sql(compactions())
    assert (run["outcome"], "outside the table's location" in run["detail"]) == ("failed", True)


def test_none_of_spark_s_statements_fails(tarn, spark):
    draw, model = random.Random(1), dict.fromkeys(range(2000), 0)
    tarn.sql(
        "CREATE TABLE t (id BIGINT PRIMARY KEY, n BIGINT) PARTITIONED BY (truncate(1000, id))",
        "INSERT INTO t SELECT i, 0 FROM range(2000) r(i)",
    )
    with serve(tarn, upkeep=True) as server:
        table = spark.attach("unharmed", {"type": "rest", "uri": server.url}) + ".main.t"
        for step in range(1, 16):
            spark.sql(f"DELETE FROM {table} WHERE id < 1000 AND id % 16 = {step}")
            model = {key: n for key, n in model.items() if key >= 1000 or key % 16 != step}
            for _ in range(2):
                keys = draw.sample(range(2000), 100)
                tarn.sql(f"INSERT OR REPLACE INTO t SELECT unnest({keys}), {step}")
                model |= dict.fromkeys(keys, step)
        assert {row["id"]: row["n"] for row in spark.sql(f"SELECT * FROM {table}").to_pylist()} == model
        counts = 'SELECT list(file_count < 8 ORDER BY partition) FROM "t$partitions"'
        eventually(tarn, counts, [False, True])
        tarn.sql("ALTER TABLE t SET PROPERTIES ('tarn.maintenance.quiet-ms' = 1000)")
        eventually(tarn, counts, [True, True])


def test_spark_s_cluster_does_large_rewrites(tarn):
    name = '"it\'s; ${odd}"'
    for table in ("t", name):
        tarn.sql(f"CREATE TABLE {table} (id INT, n INT)", *[f"INSERT INTO {table} VALUES (1, 2)"] * 5)
    with clusters.start_spark_cluster(tarn.folder, {}) as master:
        tarn = tarn.with_options("--spark-command", clusters.spark_sql_command(master))
        with serve(tarn, upkeep=True) as server:
            client = Tarn(tarn.folder, (*tarn.options, "--catalog", server.url))
            done = client.run("compact", name, "--engine", "spark", "--sort-by", "zorder(id, n)", "--format", "csv")
            assert ",5," in done.stdout
            tarn.sql("ALTER TABLE t SET PROPERTIES ('tarn.maintenance.spark-bytes' = 1)", *["INSERT INTO t FROM t"] * 3)
            eventually(tarn, f"SELECT list([outcome, detail]) {compactions()}", [["done", "on Spark"]])
            broken = Tarn(tarn.folder, ("--catalog", server.url, "--spark-command", "no-such-program"))
            assert "not found" in broken.attempt("compact", name, "--engine", "spark").stderr
    last = """SELECT summary['engine-name'] FROM "t$snapshots" WHERE operation = 'replace'"""
    assert (tarn.value(last), tarn.value("SELECT count(*) FROM t")) == ("spark", 40)
    assert len(list(tarn.folder.glob("work-*/app-*"))) >= 2
