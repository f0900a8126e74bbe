"""Has a released `tarn`, named by TARN_BINARY, write the warehouse that test_released.py opens.

Iceberg records absolute paths, so the warehouse is made where the test unpacks it.
"""

import os
import shutil
import sys
import tarfile
from pathlib import Path

from harness.tarn import Tarn

FOLDER = Path("/tmp/tarn-released")


def main():
    shutil.rmtree(FOLDER, ignore_errors=True)
    tarn = Tarn(FOLDER)
    tarn.sql(
        "CREATE SCHEMA shop; CREATE TABLE shop.long (id INT PRIMARY KEY, n INT)",
        *(f"INSERT OR REPLACE INTO shop.long VALUES ({n % 10}, {n})" for n in range(400)),
    )
    history = [row["snapshot_id"] for row in tarn.sql('FROM shop."long$history"')]
    tarn.sql(
        f"ALTER TABLE shop.long CREATE TAG fifth AS OF VERSION {history[4]}",
        f"ALTER TABLE shop.long CREATE BRANCH side AS OF VERSION {history[99]}",
        "DELETE FROM shop.long.branch_side WHERE id > 0",
        "CREATE VIEW shop.total AS SELECT sum(n) AS n FROM shop.long",
        "CREATE TABLE shop.gone AS SELECT 7 AS id; DROP TABLE shop.gone",
        "CREATE TABLE shop.ordered (id INT PRIMARY KEY, v INT) WITH ('tarn.merge.order-by' = 'v')",
        "INSERT INTO shop.ordered VALUES (1, 5), (2, 5); DELETE FROM shop.ordered WHERE id = 1",
    )
    tarn.ingest("shop.follower", "table:shop.long", "--until-end")
    (FOLDER / "log.csv").write_text("n\n1\n2\n")
    # The archive keeps a time to the second.
    os.utime(FOLDER / "log.csv", (1_700_000_000,) * 2)
    tarn.ingest("shop.log", "log.csv")
    tarn.run("publish", "shop.ordered", "--as", "delta")
    tarn.run("catalog", "backup", "backup.jsonl")
    # The older metadata files are most of the bytes, and nothing refers to them.
    for path in sorted(FOLDER.glob("warehouse/shop/long/metadata/*.metadata.json"))[:-3]:
        path.unlink()
    with tarfile.open(sys.argv[1], "w:xz") as archive:
        for path in sorted(
            FOLDER.rglob("*"), key=lambda path: (path.suffix, "snap" in path.name, path.stat().st_mtime)
        ):
            if path.is_file():
                archive.add(path, path.relative_to(FOLDER))
    shutil.rmtree(FOLDER)


if __name__ == "__main__":
    main()
