from collections.abc import Mapping
from dataclasses import dataclass, fields
from decimal import Decimal
from typing import TYPE_CHECKING

from dbt.adapters.base import BaseRelation, Column, available
from dbt.adapters.base.impl import ConstraintSupport
from dbt.adapters.contracts.connection import Connection
from dbt.adapters.contracts.relation import RelationType
from dbt.adapters.sql import SQLAdapter
from dbt.artifacts.resources import ModelConfig
from dbt_common.contracts.constraints import ConstraintType
from dbt_common.exceptions import DbtDatabaseError

from .column_types import is_promotion, stored_type
from .connections import TarnConnections

if TYPE_CHECKING:
    import agate

# A materialized view is a table, beside a view that has its name and this suffix.
DEFINITION = "$definition"


@dataclass
class TarnColumn(Column):
    @property
    def quoted(self) -> str:
        return str(TarnAdapter.quote(self.column))

    @property
    def data_type(self) -> str:
        return self.dtype

    def is_string(self) -> bool:
        return self.dtype.upper() in {"VARCHAR", "TEXT"}

    def is_numeric(self) -> bool:
        return self.dtype.upper().startswith(("DECIMAL", "NUMERIC")) and not self.dtype.endswith("]")

    def is_integer(self) -> bool:
        return self.dtype.upper().endswith(("INT", "INTEGER"))

    def can_expand_to(self, other_column: Column) -> bool:  # noqa: ARG002
        return False


@dataclass(frozen=True, eq=False, repr=False)
class TarnRelation(BaseRelation):
    require_alias: bool = False


class TarnAdapter(SQLAdapter):
    Relation = TarnRelation
    ConnectionManager = TarnConnections
    Column = TarnColumn
    CONSTRAINT_SUPPORT = {  # noqa: RUF012
        ConstraintType.check: ConstraintSupport.ENFORCED,
        ConstraintType.not_null: ConstraintSupport.ENFORCED,
        ConstraintType.primary_key: ConstraintSupport.ENFORCED,
        ConstraintType.unique: ConstraintSupport.NOT_SUPPORTED,
        ConstraintType.foreign_key: ConstraintSupport.NOT_SUPPORTED,
    }

    @available
    def is_promotion(self, old: str, new: str) -> bool:
        return is_promotion(old, new)

    @classmethod
    def date_function(cls) -> str:
        return "now()"

    @available
    @classmethod
    def quote(cls, identifier: str) -> str:
        return '"' + identifier.replace('"', '""') + '"'

    @available
    @classmethod
    def literal(cls, text: str) -> str:
        return "'" + text.replace("'", "''") + "'"

    @available
    def settings_beyond(self, config: Mapping[str, object], obeyed: list[str]) -> list[str]:
        """The names of a model's settings that neither dbt itself nor the materialisation would act on."""
        known = {field.name for field in fields(ModelConfig)} | {"pre-hook", "post-hook", "sql_header", *obeyed}
        return [
            name
            for name, value in config.items()
            if name not in known and value is not None and not name.startswith("__dbt")
        ]

    def _names(self, sql: str, column: int = 0) -> list[str]:
        return [row[column] for row in self.connections.add_select_query(sql)[1].fetchall()]

    def list_schemas(self, database: str) -> list[str]:
        name = self.literal(database.strip('"'))
        return self._names(f"SELECT schema_name FROM duckdb_schemas() WHERE database_name = {name}")

    def check_schema_exists(self, database: str, schema: str) -> bool:
        return schema.lower() in map(str.lower, self.list_schemas(database))

    def list_relations_without_caching(self, schema_relation: BaseRelation) -> list[BaseRelation]:
        database, schema = schema_relation.database or "", schema_relation.schema or ""
        if not self.check_schema_exists(database, schema):
            return []
        place = f"{self.quote(database)}.{self.quote(schema)}"
        kinds = dict.fromkeys(self._names(f"SHOW TABLES FROM {place}"), RelationType.Table)
        kinds |= dict.fromkeys(self._names(f"SHOW VIEWS FROM {place}", 1), RelationType.View)
        for view in [name for name in kinds if name.endswith(DEFINITION)]:
            del kinds[view]
            kinds[view.removesuffix(DEFINITION)] = RelationType.MaterializedView
        return [self.Relation.create(database, schema, name, kind) for name, kind in kinds.items()]

    def _make_match_kwargs(self, database: str, schema: str, identifier: str) -> dict[str, str]:
        """Tarn ignores the letter case of names, even in quotes."""
        for relation in self.list_relations(database, schema):
            if (relation.identifier or "").lower() == identifier.lower():
                return {"identifier": relation.identifier or ""}
        return {"identifier": identifier}

    @available.parse(lambda *_: [])
    def get_column_schema_from_query(self, sql: str) -> list[TarnColumn]:
        """Each column has the type that a table would store it as."""
        described = self.connections.add_select_query(f"DESCRIBE {sql}")[1].fetchall()
        return [TarnColumn(row[0], stored_type(row[1])) for row in described]

    @available.parse_list
    def get_columns_in_relation(self, relation: BaseRelation) -> list[TarnColumn]:
        is_stored = isinstance(relation, BaseRelation) and relation.schema
        try:
            return list(self.get_column_schema_from_query(str(relation)))
        except DbtDatabaseError as error:
            if is_stored and "does not exist" in str(error):
                return []
            raise

    @classmethod
    def convert_integer_type(cls, agate_table: "agate.Table", col_idx: int) -> str:
        largest = max(map(abs, agate_table.columns[col_idx].values_without_nulls()), default=0)
        return "integer" if largest < 2**31 else "bigint" if largest < 2**63 else "decimal(38,0)"

    @classmethod
    def convert_number_type(cls, agate_table: "agate.Table", col_idx: int) -> str:
        is_whole = super().convert_number_type(agate_table, col_idx) == "integer"
        return cls.convert_integer_type(agate_table, col_idx) if is_whole else "double"

    @available
    def insert_seed(self, insert_sql: str, seed: "agate.Table") -> None:
        """The values go as text, which the table's columns then read as their own types."""
        rows = [
            [None if it is None else f"{it:f}" if isinstance(it, Decimal) else str(it) for it in row]
            for row in seed.rows
        ]
        with self.connections.exception_handler(insert_sql):
            if rows:
                self.connections.get_thread_connection().handle.cursor().executemany(insert_sql, rows)

    @available
    def standardize_grants_dict(self, grants_table: "agate.Table") -> dict[str, list[str]]:
        """dbt manages neither owners nor the grants that a table inherits."""
        grants: dict[str, list[str]] = {}
        for row in grants_table:
            if row["object_type"] in {"TABLE", "VIEW"} and row["privilege"] != "OWNERSHIP":
                grants.setdefault(row["privilege"].lower(), []).append(row["grantee"])
        return grants

    @available
    def valid_incremental_strategies(self) -> list[str]:
        return ["append", "merge", "delete+insert", "insert_overwrite", "microbatch"]

    def run_sql_for_tests(self, sql: str, fetch: str | None, conn: Connection) -> object:
        with conn.handle.cursor() as cursor:
            cursor.execute(sql)
            return cursor.fetchone() if fetch == "one" else cursor.fetchall() if fetch == "all" else None
