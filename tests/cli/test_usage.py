"""Exit statuses, output formats and settings."""

import subprocess
from decimal import Decimal

import pytest

from harness.paths import BINARY
from harness.tarn import environment, parse_results, parse_times, run


@pytest.mark.parametrize("arguments", [["--help"], ["--version"], ["sql", "--help"], ["load", "--help"]], ids=" ".join)
def test_help_succeeds_and_creates_nothing(tarn, arguments):
    assert "tarn" in tarn.run(*arguments).stdout
    assert not list(tarn.folder.iterdir())


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["frobnicate"],
        ["sql", "--frobnicate"],
        ["sql", "-c", "SELECT 1", "-f", "script.sql"],
        ["sql", "--format", "xml"],
        ["sql", "--threads", "0"],
        ["sql", "--memory-limit", "plenty"],
        ["load", "t"],
        ["load", "t", "a.csv", "--delimiter", "ab"],
    ],
    ids=" ".join,
)
def test_wrong_usage_is_status_2(tarn, arguments):
    done = tarn.attempt(*arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["sql", "-c", "SELEC 1"], "SELEC"),
        (["sql", "-c", "SELECT * FROM absent"], "absent"),
        (["sql", "-f", "absent.sql"], "absent.sql"),
        (["load", "t", "absent.csv"], "absent.csv"),
    ],
)
def test_failure_is_status_1_and_names_its_cause(tarn, arguments, cause):
    done = tarn.attempt(*arguments)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("error: ")
    assert cause in done.stderr


def test_script_stops_at_its_first_error_and_names_the_line(tarn):
    script = "CREATE TABLE t AS SELECT 1 AS n;\n-- a comment;\n\nSELECT absent;\nINSERT INTO t VALUES (2);\n"
    (tarn.folder / "script.sql").write_text(script)
    done = tarn.attempt("sql", "-f", "script.sql")
    assert done.returncode == 1
    assert "script.sql: line 4" in done.stderr
    assert tarn.sql("FROM t") == [{"n": 1}]


def test_open_transaction_is_rolled_back_and_fails(tarn):
    done = tarn.attempt("sql", "-c", "CREATE TABLE t (n INTEGER)", "-c", "BEGIN; INSERT INTO t VALUES (1)")
    assert done.returncode == 1
    assert "rolled back" in done.stderr
    assert tarn.sql("FROM t") == []


def test_statements_on_stdin_run_as_they_arrive(tmp_path):
    command = [BINARY, "sql", "--format", "json"]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, cwd=tmp_path, env=environment(), stdin=pipe, stdout=pipe, text=True) as process:
        for text in ("a;b", "c"):
            print(f"SELECT\n'{text}' AS s;", file=process.stdin, flush=True)
            assert parse_results(process.stdout.readline()) == [[{"s": text}]]
    assert process.returncode == 0


def test_json_is_one_array_for_each_query(tarn):
    done = tarn.script(
        "CREATE TABLE t (n INTEGER)",
        "FROM t",
        """SELECT 12345678901234567890.12 AS exact, 'nan'::DOUBLE AS nan, NULL AS nothing, true AS yes,
            'a"b' || chr(10) AS text, DATE '2024-02-29' AS day, {x: [1, NULL]} AS nested, MAP {1: 'a'} AS map""",
    )
    row = {
        "exact": Decimal("12345678901234567890.12"),
        "nan": "nan",
        "nothing": None,
        "yes": True,
        "text": 'a"b\n',
        "day": "2024-02-29",
        "nested": {"x": [1, None]},
        "map": {"1": "a"},
    }
    assert parse_results(done.stdout) == [[], [row]]
    assert len(parse_times(done.stderr)) == 3


def test_csv_quotes_what_it_must_and_tells_null_from_empty(tarn):
    done = tarn.run("sql", "--format", "csv", "-c", """SELECT 1 AS "a,b", 'say "hi"' AS c, NULL AS d, '' AS e""")
    assert (done.stdout, done.stderr) == ('"a,b",c,d,e\n1,"say ""hi""",,""\n', "")


def test_table_in_a_pipe_leaves_out_no_row(tarn):
    stdout = tarn.run("sql", "-c", "SELECT 'row' || i AS label FROM range(200) r(i)").stdout
    assert {"label", *(f"row{i}" for i in range(200))} <= set(stdout.split())


@pytest.mark.parametrize(
    ("flags", "variables", "threads"),
    [([], {}, 3), ([], {"TARN_THREADS": "4"}, 4), (["--threads", "5"], {"TARN_THREADS": "4"}, 5)],
    ids=["file", "variable-over-file", "flag-over-variable"],
)
def test_precedence_of_settings(tmp_path, flags, variables, threads):
    (tmp_path / "tarn.toml").write_text('threads = 3\nformat = "csv"\n')
    done = run("sql", *flags, "-c", "SELECT current_setting('threads') AS n", cwd=tmp_path, variables=variables)
    assert done.stdout == f"n\n{threads}\n"


def test_warehouse_setting_decides_where_tables_go(tarn):
    done = run("sql", "-c", "CREATE TABLE t (n INTEGER)", cwd=tarn.folder, variables={"TARN_WAREHOUSE": "my lake"})
    assert done.returncode == 0
    assert [path.name for path in tarn.folder.iterdir()] == ["my lake"]
    assert tarn.with_options("--warehouse", "my lake").location("t").is_relative_to(tarn.folder / "my lake")


@pytest.mark.parametrize(
    ("config", "cause"),
    [("wharehouse = 'x'", "wharehouse"), ("threads = 0", "threads"), ("threads = 1\ntoken = hunter2", "line 2")],
)
def test_bad_config_is_wrong_usage(tarn, config, cause):
    (tarn.folder / "tarn.toml").write_text(config)
    done = tarn.attempt("sql", "-c", "SELECT 1")
    assert done.returncode == 2
    assert cause in done.stderr
    assert "hunter2" not in done.stderr
