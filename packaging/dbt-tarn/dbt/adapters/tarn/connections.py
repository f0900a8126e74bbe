"""Connections to Tarn's Flight SQL endpoint."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from adbc_driver_flightsql import DatabaseOptions, dbapi
from adbc_driver_manager.dbapi import Cursor, Error
from dbt.adapters.contracts.connection import AdapterResponse, Connection, ConnectionState, Credentials
from dbt.adapters.sql import SQLConnectionManager
from dbt_common.exceptions import DbtDatabaseError


@dataclass
class TarnCredentials(Credentials):
    database: str = "lake"
    schema: str = "main"
    uri: str = "grpc://127.0.0.1:8182"
    token: str = ""

    @property
    def type(self) -> str:
        return "tarn"

    @property
    def unique_field(self) -> str:
        return self.uri

    def _connection_keys(self) -> tuple[str, ...]:
        return ("uri", "database", "schema")


class TarnConnections(SQLConnectionManager):
    """Every model is one statement, and so commits by itself."""

    TYPE = "tarn"

    @classmethod
    def open(cls, connection: Connection) -> Connection:
        if connection.state != ConnectionState.OPEN:
            token = connection.credentials.token
            options = {DatabaseOptions.AUTHORIZATION_HEADER.value: f"Bearer {token}"} if token else {}
            connection.handle = dbapi.connect(connection.credentials.uri, options, autocommit=True)
            connection.state = ConnectionState.OPEN
        return connection

    @contextmanager
    def exception_handler(self, _sql: str) -> Iterator[None]:
        try:
            yield
        except (Error, OSError) as error:
            raise DbtDatabaseError(str(error)) from error

    @classmethod
    def get_response(cls, _cursor: Cursor) -> AdapterResponse:
        return AdapterResponse(_message="OK")

    def cancel(self, connection: Connection) -> None:
        connection.handle.adbc_cancel()

    def add_begin_query(self) -> None:
        pass

    def add_commit_query(self) -> None:
        pass

    @classmethod
    def _rollback_handle(cls, connection: Connection) -> None:
        pass
