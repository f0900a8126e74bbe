"""No request that schemathesis makes of any route gets a 5xx.

Each body's schema is inferred from a valid one, so that most requests get past the first checks. TARN_REST_SPEC may
name Iceberg's own OpenAPI file, to use that instead.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from harness.rest import SCHEMA, grant

NAME = {"namespace": ["main"], "name": "t"}
SPEC = {"fields": [{"source-id": 1, "field-id": 1000, "name": "p", "transform": "bucket[4]"}]}
ORDER = {
    "order-id": 1,
    "fields": [{"source-id": 1, "transform": "identity", "direction": "asc", "null-order": "nulls-last"}],
}
TEXTS = [{"type": "sql", "dialect": "duckdb", "sql": "SELECT 1"}]
VERSION = {
    "version-id": 1,
    "timestamp-ms": 1,
    "schema-id": 0,
    "summary": {},
    "default-namespace": ["main"],
    "representations": TEXTS,
}
SHARED = [
    {"action": "add-schema", "schema": SCHEMA},
    {"action": "set-properties", "updates": {"write.metadata.previous-versions-max": "5"}},
    {"action": "upgrade-format-version", "format-version": 3},
    {"action": "set-location", "location": "/"},
]
CHANGE = {
    "identifier": NAME,
    "requirements": [{"type": "assert-current-schema-id", "current-schema-id": 0}],
    "updates": [
        *SHARED,
        {"action": "add-spec", "spec": SPEC},
        {"action": "set-default-spec", "spec-id": -1},
        {"action": "add-sort-order", "sort-order": ORDER},
        {"action": "set-current-schema", "schema-id": -1},
        {"action": "remove-schemas", "schema-ids": [1]},
        {"action": "set-snapshot-ref", "ref-name": "b", "type": "tag", "snapshot-id": 1},
    ],
}
BODIES = {
    "namespaces": {"namespace": ["n"], "properties": {"a": "b"}},
    "properties": {"updates": {"a": "b"}, "removals": ["c"]},
    "tables": {"name": "n", "schema": SCHEMA, "partition-spec": SPEC, "write-order": ORDER, "stage-create": False},
    "views": {"name": "n", "schema": SCHEMA, "view-version": VERSION, "properties": {}},
    "{table}": CHANGE,
    "{view}": {
        "updates": [
            *SHARED,
            {"action": "add-view-version", "view-version": VERSION},
            {"action": "set-current-view-version", "view-version-id": -1},
        ]
    },
    "commit": {"table-changes": [CHANGE], "changes": [CHANGE | {"action": "change-table"}]},
    "rename": {"source": NAME | {"name": "n"}, "destination": NAME},
    "register": {"name": "n", "metadata-location": "/a.json", "overwrite": True},
    "register-view": {"name": "n", "metadata-location": "/a.json"},
    "plan": {"filter": {"type": "not", "child": {"type": "lt", "term": "id", "value": 1}}, "stats-fields": ["id"]},
    "tasks": {"plan-task": "1-00"},
    "metrics": {"report-type": "scan-report"},
    "sign": {"method": "GET", "uri": "http://a/b/c", "region": "r", "headers": {"host": ["a"]}},
    "changes": {"changes": [{"action": "create", "principal": {"name": "u"}}, grant("SELECT", "main.t", "u")]},
    "tokens": {"principal": "u", "type": "client", "seconds": 1},
    "Users": {"userName": "u", "externalId": "x", "active": True},
    "Groups": {"displayName": "g", "members": [{"value": "x"}]},
    "{id}": {"userName": "u", "Operations": [{"op": "add", "path": 'emails[type eq "work"].value', "value": "x"}]},
}
PARAMETERS = {
    "prefix": "lake",
    "namespace": "main",
    "table": "t",
    "view": "v",
    "plan-id": "00",
    "folder": "00",
    "id": "x",
}


def shape(example):
    if isinstance(example, dict):
        return {
            "type": "object",
            "properties": {key: shape(value) for key, value in example.items()},
            "required": list(example),
            "additionalProperties": False,
        }
    if isinstance(example, list):
        return {"type": "array", "items": {"anyOf": list(map(shape, example))}, "maxItems": 3}
    return {"anyOf": [{"enum": [example]}, {"type": {bool: "boolean", int: "integer", str: "string"}[type(example)]}]}


def describe(endpoints):
    paths = {}
    for method, path in map(str.split, endpoints):
        parameters = [
            {
                "name": name,
                "in": "path",
                "required": True,
                "schema": {"enum": [PARAMETERS[name]]} if name in ("prefix", "namespace") else shape(PARAMETERS[name]),
            }
            for name in re.findall(r"{(.*?)}", path)
        ]
        parameters += [
            {"name": name, "in": "query", "schema": {"type": "string"}}
            for name in ("pageToken", "pageSize", "parent", "principal", "filter")
            if method == "GET"
        ]
        operation = {"parameters": parameters, "responses": {"default": {"description": "any"}}}
        if method in ("POST", "PUT", "PATCH"):
            operation["requestBody"] = {
                "required": True,
                "content": {"application/json": {"schema": shape(BODIES.get(path.rpartition("/")[2], NAME))}},
            }
        paths.setdefault(path, {})[method.lower()] = operation
    return {"openapi": "3.1.0", "info": {"title": "Tarn", "version": "1"}, "paths": paths}


def test_no_server_error(admin, tarn):
    server = admin
    tarn.sql("CREATE TABLE t AS SELECT 1::BIGINT AS id", "CREATE VIEW v AS FROM t")
    (tarn.folder / "routes.json").write_text(json.dumps(describe(server.call("GET", "/routes"))))
    options = [
        "--url",
        server.url,
        "--header",
        f"Authorization: Bearer {server.token}",
        "--checks",
        "not_a_server_error",
        "--phases",
        "fuzzing",
        "--max-examples",
        "40",
        "--seed",
        "1",
        "--suppress-health-check",
        "all",
    ]
    # Drops come last, or they would leave the other routes nothing to work on.
    for selection in ("--exclude-method", "--include-method"):
        command = [
            Path(sys.executable).with_name("schemathesis"),
            "run",
            os.environ.get("TARN_REST_SPEC", "routes.json"),
            *options,
            selection,
            "DELETE",
        ]
        done = subprocess.run(command, cwd=tarn.folder, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout[-5000:]
    assert '"status":200' in server.log.read_text()
    assert '"level":"error"' not in server.log.read_text()
