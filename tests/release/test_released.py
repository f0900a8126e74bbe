"""What users stored with a release opens whole."""

import fcntl
import json
import shutil
import tarfile
from pathlib import Path

import pytest
from make_warehouse import FOLDER

from harness import engines
from harness.clocked import DAY_MS, clocked
from harness.tarn import Tarn


@pytest.fixture(params=sorted(Path(__file__).parent.glob("*.tar.xz")), ids=lambda path: path.name)
def released(request):
    with FOLDER.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        shutil.rmtree(FOLDER, ignore_errors=True)
        with tarfile.open(request.param) as archive:
            archive.extractall(FOLDER, filter="data")
        yield Tarn(FOLDER)
        shutil.rmtree(FOLDER)


def long_metadata(tarn):
    return Path(tarn.sql('FROM shop."long$metadata_log_entries"')[-1]["file"].removeprefix("file://"))


def test_a_table_keeps_all_its_history_and_gets_a_short_metadata_file(released):
    history = released.sql('SELECT snapshot_id, epoch_ms(made_current_at) AS ms FROM shop."long$history"')
    assert len(history) == 400
    assert long_metadata(released).stat().st_size > 256_000
    with clocked(released, 0) as lake:
        for n in range(400, 404):
            lake.sql(f"INSERT OR REPLACE INTO shop.long VALUES ({n % 10}, {n}); CALL system.maintain()", 100 * DAY_MS)
        for n, state in enumerate(history):
            rows = [[str(each)] for each in range(max(n - 9, 0), n + 1)]
            assert lake.sql(f'SELECT n FROM shop."long$at_timestamp_{state["ms"]}" ORDER BY n', 0) == rows
        assert lake.value(f"SELECT max(n) FROM shop.long AT (VERSION => {history[50]['snapshot_id']})") == "50"
        assert lake.value("SELECT count(*) FROM table_changes('shop.long', 'fifth') WHERE n = 5") == "2"
        assert lake.sql("SELECT n FROM shop.long.branch_side") == [["90"]]
        assert lake.sql("FROM check_table('shop.long')") == []
    metadata = long_metadata(released)
    assert metadata.stat().st_size < 128_000
    assert "history.expire.max-snapshot-age-ms" not in json.loads(metadata.read_text())["properties"]
    assert sorted(engines.PyIceberg().read(metadata)["n"].to_pylist()) == list(range(394, 404))
    assert list(FOLDER.glob("warehouse/shop/gone/data/*"))


def test_all_else_goes_on_from_where_it_was(released):
    assert released.value("FROM shop.total") == sum(range(390, 400))
    released.sql("INSERT OR REPLACE INTO shop.long VALUES (0, -1)", "INSERT OR REPLACE INTO shop.ordered VALUES (2, 4)")
    assert released.ingest("shop.follower", "table:shop.long", "--until-end")["records"] == 1
    assert released.sql("FROM shop.follower ORDER BY id") == released.sql("FROM shop.long ORDER BY id")
    assert released.sql("FROM delta_scan('warehouse/shop/ordered')") == [{"id": 2, "v": 5}]
    restored = released.with_options("--catalog", "sqlite:restored.db")
    restored.run("catalog", "restore", "backup.jsonl")
    assert restored.value('SELECT count(*) FROM shop."long$history"') == 400


def test_a_file_that_was_ingested_gives_only_its_new_lines(released):
    assert released.ingest("shop.log", "log.csv")["records"] == 0
    with (FOLDER / "log.csv").open("a") as log:
        log.write("3\n")
    released.ingest("shop.log", "log.csv")
    assert released.value("SELECT list(n ORDER BY n) FROM shop.log") == [1, 2, 3]
