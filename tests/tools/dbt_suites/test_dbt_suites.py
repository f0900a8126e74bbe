"""Every suite of dbt-tests-adapter, except those that LEFT_OUT names. FAILING has the tests that do not pass."""

import inspect
import os
import re
import sys
from importlib import import_module
from pathlib import Path

import pytest
from dbt.tests import adapter
from dbt.tests.adapter.basic import expected_catalog

LEFT_OUT = {
    "python_model|functions|catalog_integrations|ClonePossible|SingleRelation": "Not supported",
    "materialized_view": "Each adapter must complete these, and tests/integrations has the same cases",
    "Postgres|CurrentTimestampNaive|Backslash|SimpleCopyUppercase|CloneSameSourceAndTarget": "For other databases",
}
FAILING = {
    "_ddl$|test_ephemeral_(multi|nested)|test_current_timestamps|column_override": "It expects PostgreSQL's spelling",
    "test_simple_seed_full_refresh_flag|FullRefreshOn": "It expects views to be dropped with their table",
    "hooks_(PrePostModelHooks:|HookRefs|PrePostModelHooksInConfig|PrePostRunHooks)": "It needs VACUUM, or a dbname",
    "sort_dist_no_op": "The adapter refuses a setting that it would ignore",
    "invalid_strategy": "The adapter's message lists its strategies instead",
    "GetIntervalsBetween": "It spells a date as 09/01/2023",
    "EmptySeedFlag.*(seed_empty|build_empty)": "It needs a later dbt-core",
}
if os.environ.get("TARN_DBT_REMOTE"):
    FAILING["ContractSqlHeader"] = "It calls current_setting, which a server refuses"
# SQL in the suites' own data that DuckDB or Iceberg's format version 2 does not take, and what stands for it.
RESPELT = {
    ":00-0'": ":00'",
    " default 'dummy_value';": "; update {database}.{schema}.src_customers set dummy_column = 'dummy_value';",
}
CATALOG = {
    "role": None,
    "id_type": "INTEGER",
    "text_type": "VARCHAR",
    "time_type": "TIMESTAMP",
    "view_type": "VIEW",
    "table_type": "BASE TABLE",
    "model_stats": expected_catalog.no_stats(),
}


def fixed(value):
    return pytest.fixture(scope="class")(lambda _: value)


# What a suite leaves for each adapter to say.
OWN = {
    "ConstraintsColumnsEqual": {
        "string_type": fixed("VARCHAR"),
        "int_type": fixed("INTEGER"),
        "data_types": fixed(
            [
                ["1", "INTEGER", "INTEGER"],
                ["[1.5::double]", "double[]", "DOUBLE[]"],
                ["sum(1)", "decimal(38,0)", "DECIMAL(38,0)"],
            ]
        ),
    },
    "ConstraintsRollback": {"expected_error_messages": fixed(["NOT NULL"])},
    "DocsGenerate": {
        "expected_catalog": pytest.fixture(scope="class")(
            lambda _, project: expected_catalog.base_expected_catalog(project, **CATALOG)
        )
    },
    "DocsGenReferences": {
        "expected_catalog": pytest.fixture(scope="class")(
            lambda _, project: expected_catalog.expected_references_catalog(project, bigint_type="BIGINT", **CATALOG)
        )
    },
    "InvalidGrants": {
        "grantee_does_not_exist_error": lambda _: "invalid_user",
        "privilege_does_not_exist_error": lambda _: "fake_privilege",
    },
}


def respelt(sql):
    for old, new in RESPELT.items():
        sql = sql.replace(old, new)
    return sql


class InItsOwnFolder:
    """A suite expects its data files beside the module that runs it."""

    @pytest.fixture(scope="class")
    def project(self, request, project):
        project.test_dir = Path(inspect.getfile(request.cls.__bases__[1])).parent
        project.test_data_dir = project.test_dir / "data"
        run_sql = project.run_sql
        project.run_sql = lambda sql, fetch=None: run_sql(respelt(sql), fetch)
        return project

    @pytest.fixture(autouse=True)
    def _expect_failure(self, request):
        for pattern, reason in FAILING.items():
            if re.search(pattern, request.node.nodeid):
                request.applymarker(pytest.mark.xfail(reason=reason))


def suites():
    folder = Path(adapter.__path__[0])
    for file in sorted(folder.rglob("*.py")):
        path = ".".join(file.relative_to(folder).with_suffix("").parts)
        if not re.search(r"\.(test_|new_record)", path) or re.search("|".join(LEFT_OUT), path):
            continue
        module = import_module(f"{adapter.__name__}.{path}")
        own = {
            name: it for name, it in vars(module).items() if inspect.isclass(it) and it.__module__ == module.__name__
        }
        bases = {name: it for name, it in own.items() if name.startswith("Base")}
        for name, suite in bases.items():
            is_only_a_base = name in {
                "BaseConstraintsColumnsEqual",
                "BaseContractSqlHeader",
                "BaseCachingTest",
                "BaseCurrentTimestamp",
            }
            if (
                any(it.startswith("test") for it in dir(suite))
                and not is_only_a_base
                and not re.search("|".join(LEFT_OUT), name)
            ):
                yield f"Test_{path.partition('.')[0]}_{name.removeprefix('Base')}", suite


for test_name, base in suites():
    members = {key: value for part, own in OWN.items() if part in test_name for key, value in own.items()}
    globals()[test_name] = type(test_name, (InItsOwnFolder, base), members)
for module_name, loaded in sys.modules.items():
    if module_name.startswith(adapter.__name__):
        vars(loaded).update({name: respelt(it) for name, it in vars(loaded).items() if isinstance(it, str)})
