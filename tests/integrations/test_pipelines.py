"""The examples for dbt and Dagster, run by their own commands."""

import json
import shutil
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import pytest
from pyiceberg.catalog import load_catalog

from harness.flight import rows
from harness.paths import BUILD, ROOT
from harness.tarn import environment

ADAPTER = f"{ROOT}/packaging/dbt-tarn:{BUILD}/python"


@pytest.fixture
def runner(admin):
    return admin.user("runner", ("CREATE", ""), ("SELECT", ""))


def read(server, table, order):
    scan = load_catalog("tarn", uri=server.url, token=server.token).load_table(table).scan()
    return [tuple(row.values()) for row in scan.to_arrow().sort_by(order).to_pylist()]


def run(folder, program, *arguments, **variables):
    command = [Path(sys.executable).with_name(program), *arguments]
    done = subprocess.run(
        command, cwd=folder, env=environment(**variables), capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr


def reaching(server):
    return {"PYTHONPATH": ADAPTER, "TARN_FLIGHT_URL": server.flight_url, "DBT_ENV_SECRET_TARN_TOKEN": server.token}


def test_dbt(tmp_path, db, runner):
    project = shutil.copytree(ROOT / "examples/dbt", tmp_path / "dbt")
    (project / "seeds").mkdir()
    (project / "seeds/regions.csv").write_text("region,share\neu,0.5\nus,\n")
    variables = reaching(runner)
    rows(db, "CREATE SCHEMA shop; CREATE TABLE shop.orders (placed_at TIMESTAMPTZ, region TEXT, total DECIMAL(9,2))")
    rows(db, "INSERT INTO shop.orders VALUES ('2026-01-01 10:00:00Z', 'eu', 1), ('2026-01-02 10:00:00Z', 'eu', 2)")
    run(project, "dbt", "build", **variables)
    rows(db, "UPDATE shop.orders SET total = 1000 WHERE total = 1")
    rows(db, "INSERT INTO shop.orders VALUES ('2026-01-02 11:00:00Z', 'eu', 4), ('2026-01-03 10:00:00Z', 'us', 8)")
    run(project, "dbt", "build", **variables)
    # The first day was not read again.
    assert read(runner, "reports.revenue_by_region", "region") == [("eu", 3, 7), ("us", 1, 8)]
    assert [row[2:] for row in read(runner, "reports.daily_revenue", "day")] == [(1, 1), (2, 6), (1, 8)]
    assert read(runner, "reports.regions", "region") == [("eu", 0.5), ("us", None)]
    assert [row["revenue"] for row in rows(db, "FROM reports.best_days")] == [8, 6, 1]
    assert runner.token not in (project / "logs/dbt.log").read_text()


def test_dbt_refreshes_a_materialized_view_until_its_definition_changes(tmp_path, db, admin, runner):
    project = shutil.copytree(ROOT / "examples/dbt", tmp_path / "dbt", ignore=shutil.ignore_patterns("models"))
    (project / "models").mkdir()
    admin.user("bob")
    rows(db, "CREATE TABLE sales AS SELECT 'eu' AS region, 1 AS total")

    def build(total, settings, kind="materialized_view"):
        (project / "models/regions.sql").write_text(
            f"{{{{ config(materialized='{kind}', grants={{'select': ['bob']}}, {settings}) }}}}"
            f"select region, {total} as total from main.sales group by all"
        )
        run(project, "dbt", "run", **reaching(runner))
        return read(runner, "reports.regions", "region")

    layout = "target_lag='1 hour', partitioned_by='region'"
    assert build("max(total)", layout) == [("eu", 1)]
    rows(db, "INSERT INTO sales VALUES ('eu', 2)")
    assert build("max(total)", layout) == [("eu", 2)]
    assert [row["method"] for row in rows(db, 'FROM reports."regions$refreshes"')] == ["full", "incremental"]
    assert [row["target_lag"] for row in rows(db, "SHOW MATERIALIZED VIEWS")] == ["1 hour"]
    assert "bob" in [row["grantee"] for row in rows(db, "SHOW GRANTS ON reports.regions")]
    with pytest.raises(AssertionError, match="has changed, and on_configuration_change is fail"):
        build("min(total)", "on_configuration_change='fail'")
    assert build("min(total)", "") == [("eu", 1)]
    assert build("max(total)", "", "table") == [("eu", 2)]
    assert rows(db, "SHOW MATERIALIZED VIEWS") == []


def test_dagster(tmp_path, runner):
    project = shutil.copytree(ROOT / "examples/dagster", tmp_path / "dagster")
    (project / "inbox").mkdir()
    variables = {"DAGSTER_HOME": str(project), "TARN_FLIGHT_URL": runner.flight_url, "TARN_TOKEN": runner.token}
    for name, events in enumerate(["1,1,eu,1.50\n1,1,eu,1.50\n2,2,us,5\n", "1,2,eu,2.50\n2,1,us,9\n3,1,eu,1\n"]):
        (project / f"inbox/{name}.csv").write_text("id,version,region,total\n" + events)
        run(project, "dagster", "asset", "materialize", "-f", "order_assets.py", "--select", "*", **variables)
    assert len(read(runner, "sales.order_events", "id")) == 6
    assert read(runner, "sales.regional_report", "region") == [("eu", 2, Decimal("3.50")), ("us", 1, 5)]


def test_dbt_obeys_each_setting_or_refuses_it(tmp_path, db, runner):
    project = shutil.copytree(ROOT / "examples/dbt", tmp_path / "dbt")
    variables = {
        "PYTHONPATH": ADAPTER,
        "TARN_FLIGHT_URL": runner.flight_url,
        "DBT_ENV_SECRET_TARN_TOKEN": runner.token,
    }
    shutil.rmtree(project / "models")
    (project / "models").mkdir()
    merged = "select null::int as k, {{ 2 if is_incremental() else 1 }} as a, a as b"
    models = {
        "whole": ("unique_key='k', partition_by=['b'], sql_header='set variable x = 1;'", merged),
        "none": ("unique_key='k', merge_update_columns=[]", merged),
        "chosen": ("unique_key=['k'], merge_update_columns=['a']", merged),
        "others": ("unique_key='k', merge_exclude_columns=['a']", merged),
        "lost": ("on_schema_change='fail'", "select 1 as a {{ '' if is_incremental() else ', 1 as b' }}"),
        "odd": ("cluster_by=['a']", "select 1 as a"),
    }
    for name, (settings, query) in models.items():
        (project / f"models/{name}.sql").write_text(f"{{{{ config(materialized='incremental', {settings}) }}}} {query}")
    run(project, "dbt", "run", "--exclude", "odd", **variables)
    with pytest.raises(AssertionError) as failure:
        run(project, "dbt", "run", **variables)
    assert "lost: ['b']" in str(failure.value)
    assert "the setting cluster_by" in str(failure.value)
    found = [read(runner, f"reports.{name}", "a") for name in ("whole", "none", "chosen", "others", "lost")]
    assert found == [[(None, 2, 2)], [(None, 1, 1)], [(None, 2, 1)], [(None, 1, 2)], [(1, 1)]]
    assert rows(db, 'SELECT partition FROM reports."whole$data_files" ORDER BY 1')[-1] == {"partition": {"b": 2}}


STRATEGIES = {
    "models/replaced.sql": """{{ config(materialized='incremental', incremental_strategy='delete+insert',
        unique_key='day') }}""",
    "models/overwritten.sql": """{{ config(materialized='incremental', incremental_strategy='insert_overwrite',
        partitioned_by='day', on_schema_change='sync_all_columns', grants={'select': ['alice']}) }}""",
    "models/batched.sql": """{{ config(materialized='incremental', incremental_strategy='microbatch', event_time='day',
        batch_size='day', begin='2026-01-01') }}""",
    "models/promised.sql": "{{ config(materialized='table', post_hook=after_commit('select 1')) }}",
}
PROPERTIES = """
sources: [{name: main, tables: [{name: events, config: {event_time: day}}]}]
snapshots:
  - {name: past, relation: "source('main', 'events')", config: {unique_key: id, strategy: check, check_cols: all}}
models:
  - name: promised
    description: It's kept
    config: {contract: {enforced: true}, persist_docs: {relation: true, columns: true}}
    columns:
      - {name: id, data_type: int, description: The key, constraints: [{type: primary_key}]}
      - {name: day, data_type: date}
      - {name: n, data_type: int, constraints: [{type: check, expression: n > 0}]}
"""


@pytest.mark.parametrize("is_embedded", [False, True])
def test_dbt_strategies_snapshots_contracts_grants_and_docs(tmp_path, tarn, admin, is_embedded):
    project = shutil.copytree(ROOT / "examples/dbt", tmp_path / "dbt", ignore=shutil.ignore_patterns("*.sql"))
    for name, settings in STRATEGIES.items():
        (project / name).write_text(settings + " select * from {{ source('main', 'events') }}")
    (project / "models/schema.yml").write_text(PROPERTIES)
    if is_embedded:
        target = {"type": "tarn", "warehouse": str(tmp_path / "warehouse"), "schema": "reports", "threads": 2}
        (project / "profiles.yml").write_text(json.dumps({"shop": {"target": "here", "outputs": {"here": target}}}))
    variables = {"PYTHONPATH": ADAPTER, "TARN_FLIGHT_URL": admin.flight_url, "DBT_ENV_SECRET_TARN_TOKEN": admin.token}

    def build(events, first_day):
        tarn.sql(
            f"CREATE OR REPLACE TABLE events AS SELECT id, DATE '2026-01-01' + day AS day, n "
            f"FROM (VALUES {events}) v(id, day, n)"
        )
        run(project, "dbt", "build", "--event-time-start", first_day, "--event-time-end", "2026-01-03", **variables)

    def values(table):
        return tarn.value(f"SELECT list(n ORDER BY n) FROM reports.{table}")

    tarn.sql("CREATE USER alice", "CREATE USER bob")
    build("(1, 0, 1), (2, 1, 2), (3, 1, 3)", "2026-01-01")
    tarn.sql("GRANT SELECT ON reports.overwritten TO bob")
    with pytest.raises(AssertionError, match=r"(?s)these rows break.*ERROR=1 "):
        build("(2, 1, -4)", "2026-01-02")
    assert [values(name) for name in ("replaced", "overwritten", "batched")] == [[-4, 1]] * 3
    assert (values("promised"), values("past"), values("past WHERE dbt_valid_to IS NULL")) == (
        [1, 2, 3],
        [-4, 1, 2, 3],
        [-4, 1, 3],
    )
    assert [it["grantee"] for it in tarn.sql("SHOW GRANTS ON reports.overwritten") if it["privilege"] == "SELECT"] == [
        "alice"
    ]
    run(project, "dbt", "docs", "generate", **variables)
    described = json.loads((project / "target/catalog.json").read_text())["nodes"]["model.shop.promised"]
    assert (described["metadata"]["comment"], described["columns"]["id"]["comment"]) == ("It's kept", "The key")
