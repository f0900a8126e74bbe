"""Every route that the server lists, against callers who fall just short of it. A route with no case here fails."""

import json
import re
import time
from uuid import uuid4

import pytest

from harness.identity import start_issuer
from harness.paths import ROOT
from harness.rest import SCHEMA, serve, set_properties
from harness.tarn import Tarn

PUBLIC = {"GET /health", "GET /ready", "POST /v1/oauth/tokens", "GET /v1/oauth/providers"}
PRIVILEGES = {"SELECT", "MODIFY", "ALTER", "DROP", "CREATE"}
ADMIN = [("OWNERSHIP", "catalog")]
N, T, V = "namespaces/{namespace}", "namespaces/{namespace}/tables/{table}", "namespaces/{namespace}/views/{view}"
VERSION = {
    "version-id": 1,
    "timestamp-ms": 1,
    "schema-id": 0,
    "summary": {},
    "default-namespace": [],
    "representations": [{"type": "sql", "dialect": "duckdb", "sql": "SELECT 1"}],
}
ROWS = {"requirements": [], "updates": [{"action": "remove-snapshots", "snapshot-ids": [1]}]}
SIGN = {"method": "GET", "uri": "http://a/b/c", "region": "r", "headers": {}}


def cases(space):
    """For each route, the requests to try: each is what it needs, and its body. SIGHT is any privilege."""

    def name(relation, other=""):
        return {"namespace": [space + other], "name": relation}

    def rename(relation):
        return [
            ([("ALTER", relation), ("CREATE", "schema")], {"source": name(relation), "destination": name("u")}),
            ([("OWNERSHIP", relation), ("CREATE", "other")], {"source": name(relation), "destination": name("u", "x")}),
        ]

    def one(privilege, on, body=None):
        return [([(privilege, on)], body)]

    def changes(key, **more):
        return [
            ([(privilege, "t")], {key: [body | more | {"identifier": name("t")}]})
            for privilege, body in [
                ("MODIFY", ROWS),
                ("MODIFY", ROWS | {"updates": []}),
                ("ALTER", set_properties(a="b")),
            ]
        ]

    view = {"name": "u", "schema": SCHEMA, "view-version": VERSION}
    anyone, read, sight = [([], None)], one("SELECT", "t"), one("SIGHT", "schema")
    grant = {
        "action": "grant",
        "principal": {"name": "admin"},
        "privilege": "SELECT",
        "object": name("t") | {"type": "TABLE"},
    }
    return {
        "GET /v1/config": anyone,
        "GET /metrics": anyone,
        "GET /routes": anyone,
        "GET namespaces": anyone,
        "POST namespaces": one("CREATE", "catalog", {"namespace": [space + "y"]})
        + one("CREATE", "schema", {"namespace": [space, "y"]}),
        f"GET {N}": sight,
        f"HEAD {N}": sight,
        f"GET {N}/tables": sight,
        f"GET {N}/views": sight,
        f"DELETE {N}": one("DROP", "schema"),
        f"POST {N}/properties": one("ALTER", "schema", {"updates": {"a": "b"}}),
        f"POST {N}/tables": [
            *one("CREATE", "schema", {"name": "u", "schema": SCHEMA}),
            *one("CREATE", "schema", {"name": "u", "schema": SCHEMA, "stage-create": True}),
            (ADMIN, {"name": "u", "schema": SCHEMA, "location": f"WAREHOUSE/{space}/chosen"}),
        ],
        f"POST {N}/views": [*one("CREATE", "schema", view), (ADMIN, view | {"location": f"WAREHOUSE/{space}/chosen"})],
        f"POST {N}/register": [(ADMIN, {"name": "u", "metadata-location": "WAREHOUSE/a.json"})],
        f"POST {N}/register-view": [(ADMIN, {"name": "u", "metadata-location": "WAREHOUSE/a.json"})],
        f"GET {T}": read,
        f"HEAD {T}": read,
        f"GET {T}/credentials": read,
        f"GET {T}/plan/{{plan-id}}": read,
        f"DELETE {T}/plan/{{plan-id}}": read,
        f"POST {T}/plan": one("SELECT", "t", {}),
        f"POST {T}/tasks": one("SELECT", "t", {"plan-task": "1-00"}),
        f"POST {T}/metrics": one("SELECT", "t", {"report-type": "scan-report"}),
        f"POST {T}/sign": one("SELECT", "t", SIGN),
        f"GET {T}/hive": read,
        f"GET {T}/hive/partitions": read,
        f"GET {T}/upkeep": read,
        f"POST {T}/upkeep": one("MODIFY", "t", {}),
        f"POST {T}/turn": one("MODIFY", "t", {}),
        f"POST {T}": [
            *one("MODIFY", "t", ROWS),
            *one("ALTER", "t", set_properties(a="b")),
            *one("SELECT", "t", ROWS | {"updates": []}),
            (ADMIN, ROWS | {"updates": [{"action": "set-location", "location": f"WAREHOUSE/{space}/moved"}]}),
        ],
        f"DELETE {T}": one("DROP", "t"),
        f"POST {T}/undrop": [([("OWNERSHIP", "t"), ("CREATE", "schema")], {})],
        f"GET {V}": one("SELECT", "v"),
        f"HEAD {V}": one("SELECT", "v"),
        f"DELETE {V}": one("DROP", "v"),
        f"POST {V}": one("ALTER", "v", set_properties(a="b")),
        f"GET {N}/folders/{{folder}}/credentials": read,
        f"POST {N}/folders/{{folder}}/sign": one("SELECT", "t", SIGN),
        "POST tables/rename": rename("t"),
        "POST views/rename": rename("v"),
        "POST transactions/commit": changes("table-changes"),
        "GET tarn/catalogs": anyone,
        "POST tarn/catalogs": [(ADMIN, {"name": "m", "type": "hive", "options": {}})],
        "DELETE tarn/catalogs/{id}": [(ADMIN, None)],
        "POST tarn/sql": [([], {"sql": "SELECT 1"})],
        "DELETE tarn/sql/{id}": anyone,
        "GET tarn/connections": anyone,
        "POST tarn/uploads": [([], {"size": 0})],
        **dict.fromkeys(["POST tarn/uploads/{id}", "POST tarn/uploads/{id}/load", "DELETE tarn/uploads/{id}"], anyone),
        "POST tarn/location": one("CREATE", "schema", name("u")),
        "POST tarn/wrap-key": [(ADMIN, {})],
        "POST tarn/commit": [
            *changes("changes", action="change-table"),
            *one(
                "DROP", "t", {"changes": [{"action": "drop-table", "identifier": name("t"), "uuid": "", "purge": True}]}
            ),
            *one("DROP", "v", {"changes": [{"action": "drop-view", "identifier": name("v"), "base": ""}]}),
            *one("DROP", "schema", {"changes": [{"action": "drop-namespace", "namespace": [space]}]}),
            *one(
                "ALTER",
                "schema",
                {"changes": [{"action": "change-namespace", "namespace": [space], "updates": {}, "removals": []}]},
            ),
            (
                ADMIN,
                {
                    "changes": [
                        {
                            "action": "register",
                            "identifier": name("u"),
                            "metadata-location": "WAREHOUSE/a.json",
                            "overwrite": True,
                        }
                    ]
                },
            ),
        ],
        "POST access/changes": [
            *one("OWNERSHIP", "t", {"changes": [grant]}),
            (ADMIN, {"changes": [{"action": "create", "principal": {"name": space}}]}),
            (ADMIN, {"changes": [{"action": "revoke-token", "token-id": "0"}]}),
        ],
        "POST access/tokens": [(ADMIN, {"principal": "admin"})],
        "GET access/audit": [(ADMIN, None)],
        **{
            f"GET access/{topic}": anyone
            for topic in ("tokens", "principals", "members", "grants", "explanation", "rules")
        },
        **{f"GET access/{topic}": anyone for topic in ("dropped", "running-statements", "statements", "ingests")},
        "POST tarn/statements": [([], {"statements": []})],
        "GET scim/v2/ServiceProviderConfig": [(ADMIN, None)],
        **{
            f"{method} scim/v2/{kind}{rest}": [(ADMIN, {})]
            for kind in ("Users", "Groups")
            for rest, methods in [("", ["GET", "POST"]), ("/{id}", ["GET", "PUT", "PATCH", "DELETE"])]
            for method in methods
        },
    }


@pytest.fixture(scope="module")
def issuers():
    with start_issuer() as known, start_issuer() as other:
        yield known, other


@pytest.fixture(scope="module")
def admin(tmp_path_factory, issuers):
    with serve(Tarn(tmp_path_factory.mktemp("routes")), *issuers[0].options) as server:
        yield server


@pytest.fixture(scope="module")
def routes(admin):
    return [route.replace("/v1/{prefix}/", "") for route in admin.call("GET", "/routes")]


def test_every_route_has_a_case(routes):
    assert set(routes) == set(cases("")) | PUBLIC


def test_management_api_is_described(routes):
    text = (ROOT / "docs/management-api.yaml").read_text()
    described = {
        f"{method.upper()} {path}"
        for path, body in re.findall(r"^  /(access/\S+):\n((?:    .*\n)+)", text, re.MULTILINE)
        for method in re.findall(r"^    (get|post):", body, re.MULTILINE)
    }
    assert described == {route for route in routes if " access/" in route}


def test_bad_tokens(admin, routes, issuers):
    known, other = issuers
    expired = admin.issue("admin", seconds=1)
    revoked = admin.call("POST", "access/tokens", {"principal": "admin"})
    admin.bearing(revoked["secret"]).call("GET", "config")
    admin.manage({"action": "revoke-token", "token-id": revoked["id"]})
    time.sleep(1)
    tokens = [
        "",
        expired,
        revoked["secret"],
        admin.issue("admin", type="client"),
        known.token("a", exp=int(time.time()) - 1),
        other.token("a"),
    ]
    for route in set(routes) - PUBLIC:
        method, path = re.sub(r"{.*?}", "main", route).split()
        assert {admin.bearing(token).send(method, path, {}).status for token in tokens} == {401}, route
    assert not other.calls


def just_short(privilege):
    """The most that can be held on an object without having `privilege`."""
    return {"SIGHT": set(), "SELECT": {"CREATE"}}.get(privilege, PRIVILEGES - {privilege})


@pytest.mark.parametrize(
    ("route", "number"), [(route, n) for route, each in cases("").items() for n in range(len(each))]
)
def test_privileges(admin, route, number):
    space = f"n{uuid4().hex}"
    for name in (space, space + "x"):
        admin.call("POST", "namespaces", {"namespace": [name]})
    for name in ("t2", "t"):
        folder = admin.call("POST", f"namespaces/{space}/tables", {"name": name, "schema": SCHEMA})["metadata"][
            "location"
        ]
    admin.call("POST", f"namespaces/{space}/views", {"name": "v", "schema": SCHEMA, "view-version": VERSION})
    needs, body = cases(space)[route][number]
    objects = {"catalog": "", "schema": space, "other": space + "x", "t": f"{space}.t", "v": f"{space}.v"}

    def user(*held):
        grants = [
            (word.replace("SIGHT", "CREATE"), objects[on]) for word, on in held if word != "CREATE" or on not in "tv"
        ]
        # Owning another schema or table helps with nothing.
        decoy = "main" if ("SIGHT", "schema") in needs else f"{space}.t2"
        return admin.user(f"u{uuid4().hex}", *grants, ("OWNERSHIP", decoy))

    short = [user(*(set(needs) - {(word, on)}), *((less, on) for less in just_short(word))) for word, on in needs]
    enough = user(*needs)
    if route.endswith("undrop"):
        admin.call("DELETE", f"namespaces/{space}/tables/t")
    values = {
        "namespace": space,
        "table": "t",
        "view": "v",
        "folder": folder.encode().hex(),
        "plan-id": "00",
        "id": "x",
    }
    method, path = route.format_map(values).split()
    data = body and json.dumps(body).replace("WAREHOUSE", folder.rsplit("/", 2)[0]).encode()
    for caller in short:
        refused = caller.send(method, path, data)
        assert refused.status == 403, refused.body
        assert method == "HEAD" or b"GRANT " in refused.body
    allowed = enough.send(method, path, data)
    assert allowed.status in (200, 204, 400, 404, 409), allowed.body
