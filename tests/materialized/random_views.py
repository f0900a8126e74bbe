"""Makes up queries, and changes to their tables, from a seed.

Keys come from a few values and NULL, so groups often empty and come back, and many rows are alike.
"""

import random

TABLES = ("a", "b", "c")
COLUMNS = "id BIGINT, k INT, g VARCHAR, v INT"
AGGREGATES = [
    *("count(*)", "count(v)", "sum(v)", "min(v)", "max(v)", "sum(v) FILTER (k > 1)", "count(*) FILTER (v > 0)"),
    *("count(DISTINCT v)", "floor(avg(v))", "median(v)", "length(string_agg(g))", "sum(v) + 1", "sum(v::DOUBLE)"),
]
FILTERS = ["v > 0", "k IS NOT NULL", "g <> 'x'", "v % 2 = 0 OR k IS NULL", "k + v < 4"]
CONDITIONS = [
    *["l.k = r.k"] * 3,
    *("l.k IS NOT DISTINCT FROM r.k", "l.k = r.k AND l.g = r.g", "l.k = r.k AND l.v < r.v", "l.k + 1 = r.v"),
]


class Generator:
    def __init__(self, seed):
        self.chance = random.Random(seed)
        self.next_id = 0

    def pick(self, *choices):
        return self.chance.choice(choices)

    def relation(self, depth):
        """A query with the columns k, g and v."""
        if depth == 0:
            table = self.pick(*TABLES)
            latest = (
                f"SELECT k, g, v FROM {table} QUALIFY row_number() OVER (PARTITION BY k ORDER BY id DESC, g, v) = 1"
            )
            return self.pick(*[f"SELECT k, g, v FROM {table}"] * 5, latest)
        one, other = self.relation(depth - 1), self.relation(self.chance.randrange(depth))
        value, condition, keep = self.pick(*AGGREGATES), self.pick(*CONDITIONS), self.pick(*FILTERS)
        shown = self.pick("l.k, r.g, l.v", "r.k, l.g, l.v + r.v AS v", "coalesce(l.k, r.k) AS k, l.g, r.v")
        join = self.pick("JOIN", "JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN")
        window = self.pick("sum(v) OVER (PARTITION BY k)", "rank() OVER (PARTITION BY k, g ORDER BY v)")
        return self.pick(
            f"FROM ({one}) WHERE {keep}",
            f"SELECT v % 3 AS k, upper(g) AS g, k AS v FROM ({one})",
            f"({one}) {self.pick('UNION ALL', 'UNION ALL', 'UNION', 'EXCEPT ALL', 'INTERSECT')} ({other})",
            *[f"SELECT {shown} FROM ({one}) l {join} ({other}) r ON {condition}"] * 3,
            f"SELECT l.* FROM ({one}) l {self.pick('SEMI', 'ANTI')} JOIN ({other}) r ON {condition}",
            f"FROM ({one}) WHERE k {self.pick('IN', 'NOT IN')} (SELECT v FROM ({other}))",
            f"FROM ({one}) l WHERE EXISTS (FROM ({other}) r WHERE {condition})",
            f"FROM ({one}) l WHERE v >= (SELECT avg(v) FROM ({other}) r WHERE l.k = r.k)",
            f"SELECT k, g, ({value})::INT AS v FROM ({one}) GROUP BY k, g",
            f"SELECT k, min(g) AS g, ({value})::INT AS v FROM ({one}) GROUP BY k HAVING count(*) > 1",
            f"SELECT max(k) AS k, 'all' AS g, ({value})::INT AS v FROM ({one}) GROUP BY g",
            f"SELECT DISTINCT * FROM ({one})",
            f"SELECT k, g, ({window})::INT AS v FROM ({one})",
            f"WITH shared AS ({one}) SELECT {shown} FROM shared l {join} shared r ON {condition}",
        )

    def query(self):
        rows = self.relation(self.pick(0, 1, 1, 2, 2))
        values = self.chance.sample(AGGREGATES[: self.pick(7, 7, None)], self.chance.randint(1, 3))
        totals = ", ".join(f"{value} AS t{n}" for n, value in enumerate(values))
        keys = self.pick("k, ", "g, ", "k, g, ", "k % 2 AS half, ", "")
        return self.pick(rows, f"SELECT {keys}{totals} FROM ({rows}) GROUP BY ALL")

    def rows(self, count):
        def row():
            self.next_id += self.pick(0, 1)
            key, group = self.pick(0, 1, 2, 3, 4, 5, "NULL"), self.pick("'x'", "'y'", "'z'", "NULL")
            return f"({self.next_id}, {key}, {group}, {self.pick(-2, -1, 0, 1, 2, 3, 'NULL')})"

        return "VALUES " + ", ".join(row() for _ in range(count))

    def change(self, table):
        """A statement that Spark and Tarn both run."""
        where = self.pick(
            f"k = {self.chance.randrange(6)}", "k IS NULL", f"id % 5 = {self.chance.randrange(5)}", "v < 0"
        )
        assignment = self.pick("v = v + 1", "v = NULL", "v = -v", "k = NULL", "k = v", "g = 'z'", "id = id + 1")
        return self.pick(
            *[f"INSERT INTO {table} {self.rows(self.chance.randint(1, 5))}"] * 2,
            f"DELETE FROM {table} WHERE {where}",
            f"UPDATE {table} SET {assignment} WHERE {where}",
        )
