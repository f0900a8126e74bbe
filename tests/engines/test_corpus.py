"""Tables that other engines wrote give the rows recorded for them.

TARN_CORPUS names a folder with the tables and a `cases.json`. They are not part of the project.
"""

import json
import os
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from harness.tarn import literal, parse_results

FOLDER = Path(os.environ.get("TARN_CORPUS", "corpus")).resolve()
INDEX = FOLDER / "cases.json"
CASES = json.loads(INDEX.read_text()) if INDEX.exists() else []
ABSENT = pytest.param(None, marks=pytest.mark.skip("there is no corpus; set TARN_CORPUS to its folder"), id="absent")


def cases(*formats):
    chosen = [pytest.param(case, id=case["name"]) for case in CASES if case["format"] in formats]
    return pytest.mark.parametrize("case", chosen or [ABSENT])


def check(tarn, case, relation):
    queries = [check["sql"] for check in case["checks"]]
    done = tarn.script("SET TimeZone = 'UTC'", f"CREATE TEMP VIEW t AS FROM {relation}", *queries)
    for check, rows in zip(case["checks"], parse_results(done.stdout), strict=True):
        assert [list(row.values()) for row in rows] == check["rows"], check["sql"]


@cases("iceberg", "delta", "hudi")
def test_in_place(tarn, case):
    options = ", allow_moved_paths => true" if case["format"] == "iceberg" else ""
    check(tarn, case, f"{case['format']}_scan({literal(FOLDER / case['path'])}{options})")


@cases("delta", "hudi")
def test_imported(tarn, spark, case):
    tarn.run("import", "imported", FOLDER / case["path"], "--verify")
    check(tarn, case, "imported")
    pq.write_table(spark.read(tarn.metadata_file("imported")), tarn.folder / "spark.parquet")
    check(tarn, case, "'spark.parquet'")
