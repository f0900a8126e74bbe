"""The TPC-DS queries, less their ORDER BY and LIMIT, as materialized views."""

import re
import shutil

from harness import tpcds
from harness.tarn import parse_results


def unordered(query):
    last = list(re.finditer(r"(?i)\bORDER\s+BY\b", query))[-1:]
    if last and (rest := query[last[0].start() :]).count("(") == rest.count(")"):
        return query[: last[0].start()]
    return re.sub(r"(?i)\bLIMIT\s+\d+$", "", query)


def changes(table):
    """Inserts, updates and deletes some rows of every kind, and each of those is about one in 2,000."""
    key = tpcds.FACTS[table]
    chosen = "hash(t) % 2000 = {}".format
    return [
        f"INSERT INTO {table} FROM {table} t WHERE {chosen(0)}",
        f"UPDATE {table} t SET {key} = {key} + 1 WHERE {chosen(1)}",
        f"DELETE FROM {table} t WHERE {chosen(2)}",
    ]


def summary(rows, types):
    """The count and a checksum of the rows. Floating-point columns are summed, since their last digits vary."""
    exact = ", ".join(f"#{n + 1}" for n, kind in enumerate(types) if kind not in ("DOUBLE", "FLOAT"))
    sums = "".join(
        f", round(sum(#{n + 1}) FILTER (isfinite(#{n + 1})), 2)"
        for n, kind in enumerate(types)
        if kind in ("DOUBLE", "FLOAT")
    )
    checksum = f"sum(hash(concat_ws('|', {exact})))" if exact else "0"
    return f"SELECT count(*), {checksum}{sums} FROM ({rows}\n)"


def test_each_is_right_after_a_batch_of_changes(tarn):
    queries = {f"q{number}": unordered(tpcds.query(number)) for number in tpcds.QUERIES}
    tarn.sql(
        *(tpcds.load_statement(table, file, partitioned=False) for table, file in tpcds.data(1).items()),
        *(f"CREATE MATERIALIZED VIEW {name} AS {query}" for name, query in queries.items()),
        *(change for table in tpcds.FACTS for change in changes(table)),
        *(f"REFRESH MATERIALIZED VIEW {name}" for name in queries),
    )
    described = parse_results(tarn.script(*(f"DESCRIBE {name}" for name in queries)).stdout)
    checks = [
        summary(rows, [column["column_type"] for column in columns])
        for (name, query), columns in zip(queries.items(), described, strict=True)
        for rows in (f"FROM {name}", query)
    ]
    found = [[*map(str, row.values())] for [row] in parse_results(tarn.script(*checks).stdout)]
    assert [name for name, ours, fresh in zip(queries, found[::2], found[1::2], strict=True) if ours != fresh] == []
    last = [
        f"""SELECT '{name}' AS name, method, reason, duration_ms FROM "{name}$refreshes" WHERE reason <> 'it is new'"""
        for name in queries
    ]
    refreshes = tarn.sql(" UNION ALL ".join(last))
    print(*refreshes, sep="\n")
    assert not [row for row in refreshes if "failed" in row["reason"] or "lacks" in row["reason"]]
    assert sum(row["method"] == "incremental" for row in refreshes) >= 60
    shutil.rmtree(tarn.folder)
