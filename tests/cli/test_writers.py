"""Many writers at once, and many partitions at once."""

from concurrent.futures import ThreadPoolExecutor

import pytest

WRITERS = 8
ROUNDS = 5


@pytest.mark.parametrize("mode", ["merge-on-read", "copy-on-write"])
def test_eight_processes_lose_and_duplicate_nothing(tarn, mode):
    """Each appends rows and updates them, and all of them raise one shared counter, the row with id -1."""
    tarn.sql(f"CREATE TABLE t WITH ('write.update.mode' = '{mode}') AS SELECT -1 AS id, 0 AS updates")

    def write(writer):
        statements = []
        for row in range(writer * ROUNDS, (writer + 1) * ROUNDS):
            statements.append(f"INSERT INTO t VALUES ({row}, 0)")
            statements.append(f"UPDATE t SET updates = updates + 1 WHERE id IN (-1, {row})")
        tarn.sql(*statements)

    with ThreadPoolExecutor(WRITERS) as pool:
        list(pool.map(write, range(WRITERS)))
    total = WRITERS * ROUNDS
    expected = [{"id": -1, "updates": total}, *({"id": row, "updates": 1} for row in range(total))]
    assert tarn.sql("FROM t ORDER BY id") == expected
    assert tarn.value('SELECT count(*) FROM "t$snapshots"') == 1 + 2 * total


def test_ten_thousand_partitions_get_one_file_each_under_a_small_memory_limit(tarn):
    rows = "SELECT i AS id, i % 10000 AS part, md5(i::VARCHAR) AS digest FROM range(3000000) r(i)"
    small = tarn.with_options("--memory-limit", "128MB", "--threads", "2")
    small.sql(f"CREATE TABLE t PARTITIONED BY (part) AS {rows}")
    files = tarn.sql('SELECT count(*) AS files, count(DISTINCT "partition") AS partitions FROM "t$files"')
    assert files == [{"files": 10000, "partitions": 10000}]
    checksum = "SELECT sum(hash(id, part, digest)) FROM "
    assert tarn.value(checksum + "t") == tarn.value(f"{checksum} ({rows})")


@pytest.mark.parametrize(
    "wide", ["repeat(digest, 64)", "[{'text': repeat(digest, 32)}, NULL, {'text': repeat(digest, 32)}]"]
)
def test_wide_rows_are_partitioned_under_a_small_memory_limit(tarn, wide):
    rows = (
        f"SELECT i AS id, i % 3 AS part, {wide} AS wide FROM (SELECT i, md5(i::VARCHAR) digest FROM range(130000) r(i))"
    )
    tarn.with_options("--memory-limit", "128MB", "--threads", "2").sql(
        f"CREATE TABLE t PARTITIONED BY (part) AS {rows}"
    )
    assert tarn.value('SELECT count(*) FROM "t$files"') == 3
    checksum = "SELECT sum(hash(id, part, wide)) FROM "
    assert tarn.value(checksum + "t") == tarn.value(f"{checksum} ({rows})")
