"""After each refresh, a view equals its query run afresh. TARN_VIEW_SEEDS sets how many seeds are tried."""

import os
import time
from collections import Counter

import pytest
from random_views import COLUMNS, TABLES, Generator

from harness.rest import serve

COPYING = ", ".join(f"'write.{verb}.mode' = 'copy-on-write'" for verb in ("update", "delete"))
COMPACTION = "CALL system.rewrite_data_files('{}', options => map {{'rewrite-all': 'true'}})"


def set_up(tarn, generator, count):
    options = [f"WITH ({COPYING})", "", "PARTITIONED BY (g) WITH ('format-version' = 3)"]
    queries = {f"v{n}": generator.query() for n in range(count)}
    queries["base"] = generator.relation(1)
    queries["above"] = "SELECT l.k, count(*) AS n, sum(r.v) AS total FROM base l LEFT JOIN a r USING (k) GROUP BY ALL"
    tarn.sql(
        *(f"CREATE TABLE {table} ({COLUMNS}) {option}" for table, option in zip(TABLES, options, strict=True)),
        *(f"INSERT INTO {table} {generator.rows(12)}" for table in TABLES[:2]),
        *(f"CREATE MATERIALIZED VIEW {name} AS {query}" for name, query in queries.items()),
    )
    return queries


def refreshes(queries):
    return [f"REFRESH MATERIALIZED VIEW {name}" for name in reversed(queries)]


def reasons(tarn, queries):
    listed = " UNION ALL ".join(f'SELECT method, reason FROM "{name}$refreshes"' for name in queries)
    return Counter(row["reason"] if row["method"] == "full" else row["method"] for row in tarn.sql(listed))


@pytest.mark.parametrize("seed", range(int(os.environ.get("TARN_VIEW_SEEDS", "4"))))
def test_views_follow_random_changes(tarn, differences, seed):
    generator = Generator(seed)
    queries = set_up(tarn, generator, 20)
    for _ in range(6):
        changes = [generator.change(generator.pick(*TABLES)) for _ in range(generator.pick(1, 2, 5))]
        changes.insert(generator.pick(0, 1), COMPACTION.format(generator.pick(*TABLES, *queries)))
        assert differences(tarn, queries, *changes, *refreshes(queries)) == {}, changes
    found = reasons(tarn, queries)
    assert found["incremental"] > (found.total() - found["it is new"]) / 3, found
    assert not [reason for reason in found if "failed" in reason or "lacks" in reason], found


def test_views_follow_spark_and_survive_kills(tarn, spark, differences):
    generator = Generator(100)
    queries = set_up(tarn, generator, 10)
    with serve(tarn) as server:
        catalog = spark.attach("viewed", {"type": "rest", "uri": server.url})
        for turn in range(4):
            for table in TABLES:
                spark.sql(generator.change(f"{catalog}.main.{table}"))
            compacted = ("a", "b", "c", "base")[turn]
            spark.sql(
                f"CALL {catalog}.system.rewrite_data_files('main.{compacted}', options => map('rewrite-all', 'true'))"
            )
            spark.sql(generator.change(f"{catalog}.main.{generator.pick(*TABLES)}"))
            with tarn.start("sql", "-c", ";".join(refreshes(queries))) as doomed:
                time.sleep(generator.chance.uniform(0.15, 0.5))
                doomed.kill()
            assert differences(tarn, queries, *refreshes(queries)) == {}
        assert spark.sql(f"SELECT count(*) AS n FROM {catalog}.main.above").to_pylist() == tarn.sql(
            "SELECT count(*) AS n FROM above"
        )
        with pytest.raises(Exception, match="only a refresh may write"):
            spark.sql(f"INSERT INTO {catalog}.main.above VALUES (1, 1, 1)")
    assert reasons(tarn, queries)["incremental"] > 25
