"""What becomes of a table's history, and of all else that accumulates, when nobody sets an option."""

import gzip
import json
import os
import random
import time

import pytest
from pyiceberg.catalog.rest import RestCatalog

from harness import engines
from harness.clocked import DAY_MS, HOUR_MS, clocked
from harness.rest import serve
from harness.tarn import TarnError

AGE = "history.expire.max-snapshot-age-ms"
SHORT_LIST = "'tarn.maintenance.listed-snapshots' = 3"


def files(folder):
    return {path for path in folder.rglob("*") if path.is_file()}


def listed(tarn, table="t"):
    return json.loads(tarn.metadata_file(table).read_text())


def inserts(count, table="t"):
    return [f"INSERT INTO {table} VALUES ({n})" for n in range(count)]


class Model:
    """Random changes to a table, with the rows that it had at each moment."""

    def __init__(self, lake, seed):
        self.lake, self.draw = lake, random.Random(seed)
        self.states = []  # When each began, its snapshot, and its rows.
        self.tags = {}

    def recent(self):
        ends = [*(state[0] for state in self.states[1:]), self.lake.now_ms + 1]
        week_ago = self.lake.now_ms - 7 * DAY_MS
        return [(max(s[0], week_ago), end, *s[1:]) for s, end in zip(self.states, ends, strict=True) if end > week_ago]

    def step(self, n):
        draw, rows = self.draw, dict(self.states[-1][2]) if self.states else {}
        self.lake.now_ms += draw.choice([10_000, HOUR_MS, 5 * HOUR_MS, 20 * HOUR_MS])
        key, kind = draw.randrange(6), draw.randrange(14) if self.states else 13
        _, _, snapshot, then = draw.choice(self.recent()) if self.states else (0, 0, 0, {})
        if kind == 0:
            sql, rows = f"CALL system.set_current_snapshot('t', {snapshot})", then
        elif kind == 1:
            sql, self.tags[key] = f"ALTER TABLE t CREATE OR REPLACE TAG t{key} AS OF VERSION {snapshot}", then
        elif kind == 2:
            sql = f"ALTER TABLE t DROP TAG IF EXISTS t{key}"
            self.tags.pop(key, None)
        elif kind == 3:
            sql = f"ALTER TABLE t CREATE OR REPLACE BRANCH b AS OF VERSION {snapshot}; DELETE FROM t.branch_b"
        elif kind == 4:
            sql = "CALL system.rewrite_data_files('t', options => map('rewrite-all', 'true'))"
        elif kind == 5:
            sql, rows = f"CREATE OR REPLACE TABLE t AS SELECT {key} AS id, {n} AS n", {key: n}
        elif kind < 8:
            sql = f"DELETE FROM t WHERE id = {key}"
            rows.pop(key, None)
        else:
            sql, rows[key] = f"BEGIN; DELETE FROM t WHERE id = {key}; INSERT INTO t VALUES ({key}, {n}); COMMIT", n
        self.lake.sql(sql)
        head = self.lake.value("""SELECT snapshot_id FROM "t$refs" WHERE name = 'main'""")
        self.states.append((self.lake.now_ms, head, rows))

    def read(self, source):
        return sorted((int(key), int(n)) for key, n in self.lake.sql(f"FROM {source}", 0))

    def check(self):
        for start, end, snapshot, rows in self.recent():
            # Several commits of one step are a millisecond apart.
            for moment in {min(start + 10, end - 1), end - 1} if end > start + 10 else ():
                assert self.read(f'"t$at_timestamp_{moment}"') == sorted(rows.items())
            assert self.read(f"t AT (VERSION => {snapshot})") == sorted(rows.items())
        for key, rows in self.tags.items():
            assert self.read(f"t.tag_t{key}") == sorted(rows.items())
        assert self.lake.sql("FROM check_table('t') WHERE fix_loses_data", 0) == []


@pytest.mark.parametrize("seed", range(3))
def test_every_state_of_the_last_week_can_be_read(tarn, seed):
    with clocked(tarn, 100) as lake:
        lake.sql(f"CREATE TABLE t (id INT, n INT) WITH ({SHORT_LIST}, 'format-version' = {2 + seed % 2})")
        model = Model(lake, seed)
        for n in range(150):
            model.step(n)
            if n % 30 == 29:
                model.check()
        assert len(listed(tarn)["snapshots"]) < 15 < int(lake.value('SELECT count(*) FROM "t$snapshots"')) < 120
        for tag in model.tags:
            lake.sql(f"ALTER TABLE t DROP TAG t{tag}")
        lake.sql("ALTER TABLE t DROP BRANCH IF EXISTS b; INSERT OVERWRITE t VALUES (1, 1)")
        for _ in range(2):
            lake.sql("CALL system.maintain('t')", 8 * DAY_MS)
        assert lake.value('SELECT count(*) FROM "t$snapshots"') == "1"
    assert "tarn.history" not in listed(tarn)["properties"]
    assert len(list(tarn.location("t").glob("metadata/*-snap-*"))) == 1


def test_a_bad_update_to_an_idle_table_can_be_undone_for_a_week(tarn):
    with clocked(tarn, 50) as lake:
        lake.sql("CREATE TABLE t AS SELECT 1 AS id; CREATE TABLE other (id INT)")
        lake.sql("UPDATE t SET id = 0", 30 * DAY_MS)
        before = f'FROM "t$at_timestamp_{lake.now_ms - 1}"'
        lake.sql("INSERT INTO other VALUES (1)", 7 * DAY_MS - 1000)
        assert lake.value(before) == "1"
        for _ in range(2):
            lake.sql("INSERT INTO other VALUES (1)", DAY_MS + 2 * HOUR_MS)
        with pytest.raises(TarnError, match="no snapshot as old"):
            lake.value(before)
    assert len(list(tarn.location("t").glob("metadata/*-snap-*"))) == 1


def test_writing_alone_keeps_files_level_and_purges_what_was_dropped(tarn):
    with clocked(tarn, 40) as lake:
        lake.sql("CREATE TABLE gone AS SELECT 1 AS id; CREATE TABLE t (id INT PRIMARY KEY, n INT)")
        lake.sql("CREATE TABLE kept WITH ('tarn.maintenance.purge-dropped' = false) AS SELECT 1 AS id")
        gone, kept = tarn.location("gone"), tarn.location("kept")
        lake.sql("DROP TABLE gone; DROP TABLE kept")
        counts = []
        for _ in range(30):
            for n in range(12):
                lake.sql(f"INSERT OR REPLACE INTO t VALUES ({n % 5}, {n})", 2 * HOUR_MS)
            counts.append(len(files(tarn.folder)))
    assert max(counts[20:]) < 1.1 * max(counts[10:20])
    assert not files(gone)
    assert files(kept)


def test_other_engines_see_hundreds_of_snapshots_and_then_get_the_right_one_or_an_error(tarn, spark):
    tarn.sql("CREATE TABLE t (id INT)", *inserts(280))
    assert len(engines.PyIceberg().table(tarn.metadata_file("t")).snapshots()) == 280
    old = [row["snapshot_id"] for row in tarn.sql('FROM "t$history"')]
    tarn.sql(f"ALTER TABLE t CREATE TAG first AS OF VERSION {old[0]}", *inserts(120))
    assert max(path.stat().st_size for path in tarn.location("t").glob("metadata/*.json")) < 256_000
    assert tarn.value('SELECT count(*) FROM "t$history"') == 400
    assert tarn.value(f"SELECT count(*) FROM table_changes('t', {old[9]})") == 390

    moment = tarn.value(f'SELECT epoch_ms(made_current_at) FROM "t$history" WHERE snapshot_id = {old[9]}')
    assert tarn.value(f'SELECT count(*) FROM "t$at_timestamp_{moment}"') == 10
    theirs = engines.PyIceberg().table(tarn.metadata_file("t"))
    assert theirs.snapshot_as_of_timestamp(moment) is None
    assert theirs.scan().to_arrow().num_rows == 400
    name = spark.register(tarn.metadata_file("t"))
    assert spark.sql(f"SELECT * FROM {name} VERSION AS OF 'first'").num_rows == 1
    for point in (f"VERSION AS OF {old[9]}", f"TIMESTAMP AS OF timestamp_millis({moment})"):
        with pytest.raises(Exception, match=r"Cannot find (a )?snapshot"):
            spark.sql(f"SELECT * FROM {name} {point}")
    # A tag brings any of them back into their sight.
    tarn.sql(f"ALTER TABLE t CREATE TAG tenth AS OF VERSION {old[9]}")
    assert engines.PyIceberg().table(tarn.metadata_file("t")).scan(snapshot_id=old[9]).to_arrow().num_rows == 10


def test_another_engine_s_table_gets_the_retention_and_its_expiry_ends_the_history(tarn):
    with serve(tarn) as server:
        assert server.create_table("theirs")["metadata"]["properties"][AGE] == str(7 * DAY_MS)
        client = server.client(tarn)
        client.sql(f"CREATE TABLE t (id INT) WITH ({SHORT_LIST})", *inserts(10))
        table = RestCatalog("lake", uri=server.url).load_table("main.t")
        pointer = table.properties["tarn.history"]
        table.transaction().set_properties({"tarn.history": "theirs"}).commit_transaction()
        assert table.refresh().properties["tarn.history"] == pointer
        assert client.value('SELECT count(*) FROM "t$snapshots"') == 10
        table.maintenance.expire_snapshots().by_id(table.snapshots()[0].snapshot_id).commit()
        assert client.value('SELECT count(*) FROM "t$snapshots"') == len(table.refresh().snapshots()) == 3


def test_a_history_that_lost_files_to_another_engine_s_cleaning_still_expires(tarn):
    with clocked(tarn, 20) as lake:
        lake.sql(f"CREATE TABLE t (id INT) WITH ({SHORT_LIST})")
        for n in range(12):
            lake.sql(f"INSERT OVERWRITE t VALUES ({n})", 12 * HOUR_MS)
        for [path] in lake.sql('SELECT manifest_list FROM "t$snapshots" LIMIT 4'):
            os.remove(path.removeprefix("file://"))  # noqa: PTH107
        for n in range(12):
            lake.sql(f"INSERT OVERWRITE t VALUES ({n})", 12 * HOUR_MS)
        assert lake.sql("FROM check_table('t')") == []


def test_the_history_of_one_table_cannot_be_made_to_show_another_s(tarn):
    with serve(tarn) as server:
        client = server.client(tarn)
        for table in ("t", "secret"):
            client.sql(f"CREATE TABLE {table} (id INT) WITH ({SHORT_LIST})", *inserts(8, table))
        index, other = (
            tarn.folder / json.loads(listed(client, table)["properties"]["tarn.history"])["index"][len("file://") :]
            for table in ("t", "secret")
        )
        assert json.loads(gzip.decompress(other.read_bytes()))["version"] == 1
        index.write_bytes(other.read_bytes())
        wanted = client.sql('FROM "secret$snapshots"')[0]["snapshot_id"]
        update = {"action": "set-snapshot-ref", "ref-name": "x", "type": "tag", "snapshot-id": wanted}
        assert server.send("POST", "namespaces/main/tables/t", {"requirements": [], "updates": [update]}).status == 403


def test_a_stopped_flink_job_stays_in_sight_for_a_month_and_the_file_stays_short(tarn):
    def checkpoints():
        return [each for each in listed(tarn)["snapshots"] if "flink.job-id" in each["summary"]]

    tarn.sql("CREATE TABLE t (id INT) WITH ('tarn.maintenance.compact' = false)")
    with serve(tarn) as server:
        table = RestCatalog("lake", uri=server.url).load_table("main.t")
        entries = {"flink.job-id": "j", "flink.operator-id": "o", "flink.max-committed-checkpoint-id": "7"}
        table.append(table.schema().as_arrow().empty_table(), entries)
    with clocked(tarn, 0) as lake:
        for n in range(420):
            lake.sql(f"INSERT OVERWRITE t VALUES ({n})", HOUR_MS // 8)
        assert len(listed(tarn)["snapshots"]) < 300
        assert entries.items() <= checkpoints()[-1]["summary"].items()
        lake.sql("INSERT OVERWRITE t VALUES (0)", 31 * DAY_MS)
    assert checkpoints() == []


def test_a_rollback_into_the_history_takes_the_position_back(tarn):
    tarn.sql(f"CREATE TABLE t (id INT) WITH ({SHORT_LIST})", *inserts(8))
    points = []
    for name in ("a", "b"):
        points.append(tarn.snapshot_id("t"))
        (tarn.folder / f"{name}.csv").write_text("id\n100\n")
        tarn.ingest("t", f"{name}.csv")
        tarn.sql(*inserts(8))
    tarn.sql(*inserts(8))
    for point, records in zip(reversed(points), (1, 2), strict=True):
        tarn.sql(f"CALL system.rollback_to_snapshot('t', {point})")
        assert tarn.ingest("t", "a.csv", "b.csv")["records"] == records


def test_a_copy_has_the_history(tarn):
    tarn.sql(f"CREATE TABLE t (id INT) WITH ({SHORT_LIST})", *inserts(10))
    second = tarn.sql('FROM "t$history"')[1]["snapshot_id"]
    tarn.run("copy", "t", "copy")
    tarn.sql("DROP TABLE t PURGE")
    assert tarn.value(f"SELECT count(*) FROM iceberg_scan('copy', snapshot_from_id => {second})") == 2


def test_a_backup_whose_metadata_file_is_gone_restores_the_latest(tarn):
    tarn.sql(
        "CREATE TABLE t (id INT) WITH ('tarn.maintenance.grace-ms' = 0, 'write.metadata.previous-versions-max' = 2)"
    )
    tarn.run("catalog", "backup", "backup.jsonl")
    tarn.sql(*inserts(5))
    assert len(list(tarn.location("t").glob("metadata/*.json"))) == 3
    restored = tarn.with_options("--catalog", "sqlite:restored.db")
    assert "main.t has been cleaned away" in restored.run("catalog", "restore", "backup.jsonl").stderr
    assert restored.value("SELECT count(*) FROM t") == 5


def test_what_a_killed_process_spilled_goes_with_the_next_and_a_live_one_s_stays(tarn):
    scratch = tarn.folder / "scratch"
    scratch.mkdir()
    tarn.variables["TMPDIR"] = str(scratch)
    with tarn.with_options("--memory-limit", "64MB").start("sql", "--format", "csv") as process:
        print(
            "CREATE TEMP TABLE big AS SELECT hash(i) FROM range(20000000) r(i);\nSELECT 1;",
            file=process.stdin,
            flush=True,
        )
        process.stdout.readline()
        spilled = files(scratch)
        tarn.sql("SELECT 1")
        assert spilled == files(scratch) != set()
        process.kill()
    tarn.sql("SELECT 1")
    assert list(scratch.iterdir()) == []


def test_an_index_that_has_long_been_unused_goes(tarn):
    folder = tarn.folder / "indexes"
    indexed = tarn.with_options("--index-folder", str(folder))
    indexed.sql("CREATE TABLE gone (id INT PRIMARY KEY)", "INSERT INTO gone VALUES (1)", "DROP TABLE gone")
    [unused] = folder.iterdir()
    (folder / "theirs").mkdir()
    for path in folder.rglob("*"):
        os.utime(path, (time.time() - 31 * 86400,) * 2)
    indexed.sql("CREATE TABLE t (id INT PRIMARY KEY)", "INSERT INTO t VALUES (1)")
    assert not unused.exists()
    assert len(list(folder.iterdir())) == 2


def test_main_is_not_compacted_under_a_branch_that_may_be_published(tarn):
    with clocked(tarn, 20) as lake:
        lake.sql("; ".join(["CREATE TABLE t (id INT)", *inserts(9), "ALTER TABLE t CREATE BRANCH audit"]))
        for after_ms, count in [(DAY_MS, "9"), (DAY_MS, "9"), (7 * DAY_MS, "1")]:
            lake.sql("CREATE OR REPLACE TABLE other AS SELECT 1 AS id", after_ms)
            assert lake.value('SELECT count(*) FROM "t$files"') == count
