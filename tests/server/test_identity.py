"""Other providers' tokens, and SCIM."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote, urlencode
from urllib.request import ProxyHandler, build_opener

import jwt
import pytest
from playwright.sync_api import expect

from harness.browser import PROGRAMS, open_page, open_tab, start_browser
from harness.identity import AUDIENCE, start_issuer, start_keycloak
from harness.rest import serve
from harness.tarn import Tarn

TABLE = "namespaces/main/tables/t"
SETUP = "CREATE TABLE t AS SELECT 7 AS id; CREATE GROUP analysts; GRANT SELECT ON t TO analysts"


@pytest.fixture
def issuer():
    with start_issuer() as started:
        yield started


@pytest.fixture
def admin(tarn, issuer):
    tarn.sql(SETUP)
    with serve(tarn, *issuer.options) as server:
        yield server


def status(server, token):
    return server.bearing(token).send("GET", TABLE).status


@pytest.fixture(scope="module")
def keycloak(tmp_path_factory):
    mappers = [
        {
            "name": "groups",
            "protocolMapper": "oidc-group-membership-mapper",
            "config": {"claim.name": "groups", "full.path": "true"},
        },
        {
            "name": "audience",
            "protocolMapper": "oidc-audience-mapper",
            "config": {"included.custom.audience": AUDIENCE},
        },
    ]
    for mapper in mappers:
        mapper.update(
            protocol="openid-connect",
            config=mapper["config"] | {"access.token.claim": "true", "id.token.claim": "true"},
        )
    people = [
        {
            "username": name,
            "enabled": True,
            "groups": groups,
            "realmRoles": ["offline_access"],
            "email": f"{name}@example.test",
            "firstName": name,
            "lastName": name,
            "credentials": [{"type": "password", "value": "pw"}],
        }
        for name, groups in [("alice", ["/analysts"]), ("bob", [])]
    ]
    client = {
        "clientId": "engine",
        "secret": "shh",
        "directAccessGrantsEnabled": True,
        "serviceAccountsEnabled": True,
        "protocolMappers": mappers,
    }
    public = {
        "clientId": "console",
        "publicClient": True,
        "redirectUris": ["*"],
        "attributes": {"pkce.code.challenge.method": "S256", "access.token.lifespan": "10"},
        "protocolMappers": mappers[:1],
    }
    robot = {
        "username": "service-account-engine",
        "enabled": True,
        "serviceAccountClientId": "engine",
        "groups": ["/analysts"],
    }
    realm = {
        "realm": "lake",
        "enabled": True,
        "groups": [{"name": "analysts"}],
        "users": [*people, robot],
        "clients": [client, public],
        "revokeRefreshToken": True,
    }
    with start_keycloak(tmp_path_factory.mktemp("keycloak"), realm) as url:
        yield url


def test_keycloak(tarn, keycloak):
    tarn.sql(SETUP)
    with serve(tarn, "--auth", "--oidc-issuer", keycloak, "--oidc-audience", AUDIENCE) as server:
        token_url = f"{keycloak}/protocol/openid-connect/token"

        def token(name):
            form = {
                "grant_type": "password",
                "client_id": "engine",
                "client_secret": "shh",
                "username": name,
                "password": "pw",
            }
            with build_opener(ProxyHandler({})).open(token_url, urlencode(form).encode()) as reply:
                return json.load(reply)["access_token"]

        assert (status(server, token("alice")), status(server, token("bob"))) == (200, 403)
        options = (
            "--catalog",
            server.url,
            "--credential",
            "engine:shh",
            "--oauth-url",
            token_url,
            "--oauth-scope",
            "profile",
        )
        assert Tarn(tarn.folder, options).value("FROM t") == 7


def enter_password(page):
    page.locator("#username").fill("alice")
    page.locator("#password").fill("pw")
    page.keyboard.press("Enter")


@pytest.mark.parametrize("name", PROGRAMS)
def test_people_sign_in_with_keycloak(tarn, keycloak, name):
    if not PROGRAMS[name]:
        pytest.skip(f"there is no {name} on PATH")
    tarn.sql(SETUP)
    with (
        serve(tarn, "--auth", "--oidc-issuer", keycloak, "--oidc-client", "console") as server,
        start_browser(name) as browser,
        open_page(browser) as page,
    ):
        page.goto(f"{server.url}/?code=planted&state=unknown")
        expect(page.get_by_role("alert")).to_contain_text("did not start in this tab")
        page.goto(f"{server.url}/#/table/main/t/Preview")
        page.get_by_role("button", name="Sign in with").click()
        enter_password(page)
        expect(page.get_by_role("cell")).to_have_text("7")
        first = page.evaluate("sessionStorage.token")

        person = Tarn(tarn.folder, ("--catalog", server.url), variables={"XDG_CONFIG_HOME": str(tarn.folder / "home")})
        with person.start("login") as login:
            try:
                login.stderr.readline()
                other = browser.new_page()
                other.goto(login.stderr.readline())
                enter_password(other)
                assert "now run as USER alice" in login.communicate(timeout=60)[1]
                other.close()
            finally:
                login.kill()
        assert (tarn.folder / "home/tarn/logins").stat().st_mode & 0o077 == 0
        # Both tokens run out, and are renewed.
        time.sleep(11)
        with ThreadPoolExecutor() as pool:
            assert list(pool.map(person.value, ["FROM t"] * 3)) == [7] * 3
        expect(open_tab(page, "Schema")).to_contain_text("INTEGER")
        assert page.evaluate("sessionStorage.token") != first
        person.run("logout")
        assert "token" in person.attempt("sql", "-c", "FROM t").stderr
    assert first not in server.log.read_text()


def test_ones_own_token_has_no_more_rights_or_life(admin, issuer, tarn):
    tarn.sql("CREATE MASK m ON t (id) FOR GROUP analysts USING (0)")
    alice = admin.bearing(issuer.token("alice", groups=["analysts"]))
    own = admin.bearing(alice.issue("alice", seconds=600))
    assert own.call("POST", "tarn/sql", {"sql": "FROM t"})["rows"] == [["0"]]
    own.issue("alice", seconds=86_400)
    assert max(row[-1] for row in own.call("GET", "access/tokens")["rows"]) < time.strftime(
        "%F %T", time.gmtime(time.time() + 700)
    )
    crowded = admin.bearing(issuer.token("bob", hasgroups=True))
    for caller, request in [
        (alice, {"principal": "admin"}),
        (alice, {"principal": "alice", "seconds": 91 * 86_400}),
        (crowded, {"principal": "bob"}),
    ]:
        assert caller.send("POST", "access/tokens", request).status == 403


def test_claims(admin, issuer):
    def good(**claims):
        return issuer.token("alice", **{"groups": ["unknown", "Analysts"]} | claims)

    assert [
        status(admin, token) for token in (good(), good(aud=["x", AUDIENCE], groups="analysts"), good(groups=None))
    ] == [200, 200, 403]
    payload = jwt.decode(good(), options={"verify_signature": False})
    header = {"kid": next(iter(issuer.keys))}
    head, _, signature = good(groups=[]).split(".")
    bad = [
        good(aud="other"),
        good(aud=None),
        good(exp=None),
        good(sub=None),
        good(nbf=int(time.time()) + 600),
        good(iss=issuer.url + "/"),
        good(sub="another person"),
        issuer.token("admin"),
        jwt.encode(payload, None, "none", header),
        jwt.encode(payload, "k" * 32, "HS256", header),
        f"{head}.{good().split('.')[1]}.{signature}",
        "a.b.c",
        "junk",
        f"{jwt.utils.base64url_encode(b'[' * 20000 + b']' * 20000).decode()}.e30.",
    ]
    assert [status(admin, token) for token in bad] == [401] * len(bad)


def test_key_rotation(admin, issuer):
    old = [issuer.token("alice", groups=["analysts"], jti=str(n)) for n in range(20)]
    assert status(admin, old.pop()) == 200
    issuer.rotate()
    time.sleep(2.1)
    assert status(admin, issuer.token("alice", groups=["analysts"])) == 200
    assert {status(admin, token) for token in old} == {401}
    assert len(issuer.calls) < 10


def test_several_issuers(tarn, issuer):
    tarn.sql(SETUP)
    with start_issuer() as partner:
        (tarn.folder / "issuers.toml").write_text(
            f'[[issuers]]\nurl = "{issuer.url}"\naudiences = "tarn"\nuser-claim = "upn"\ngroups-claim = "roles"\n'
            f'[[issuers]]\nurl = "{partner.url}"\naudiences = ["tarn"]\nprefix = "partner/"\n'
        )
        with serve(tarn, "--auth", "--oidc-issuers", "issuers.toml") as server:
            assert status(server, issuer.token("a", upn="a@example.test", roles=["analysts"])) == 200
            assert status(server, partner.token("a", groups=["analysts"])) == 403
            assert status(server, partner.token("a", iss=issuer.url, upn="b", roles=["analysts"])) == 401
    assert [row["name"] for row in tarn.sql("SHOW USERS")] == ["a@example.test", "partner/a"]


def test_scim_as_entra_id_speaks_it(admin, issuer, tarn):
    def find(kind, text):
        return admin.call("GET", f"/scim/v2/{kind}?excludedAttributes=members&filter={quote(text)}")["Resources"]

    def patch(path, *operations):
        return admin.call("PATCH", f"/scim/v2/{path}", {"Operations": operations})

    assert find("Users", 'userName eq "alice"') == []
    resource = {"userName": "alice", "externalId": "e1", "active": True, "password": "pw", "name": {"givenName": "A"}}
    created = admin.send("POST", "/scim/v2/Users", resource)
    assert (created.status, created.headers["Content-Type"], "password" in created.json) == (
        201,
        "application/scim+json",
        False,
    )
    assert admin.send("POST", "/scim/v2/Users", resource).json["scimType"] == "uniqueness"
    user = created.json["id"]
    enterprise = "urn:ietf:params:scim:schemas:extension:enterprise:2.0:User"
    changed = patch(
        f"Users/{user}",
        {"op": "Add", "path": 'emails[type eq "work"].value', "value": "a@example.test"},
        {"op": "Replace", "path": "name.familyName", "value": "B"},
        {"op": "Add", "path": f"{enterprise}:department", "value": "D"},
        {"op": "replace", "value": {"name.givenName": "C", f"{enterprise}:employeeNumber": "1"}},
    )
    assert (changed["name"], changed[enterprise]) == (
        {"givenName": "C", "familyName": "B"},
        {"department": "D", "employeeNumber": "1"},
    )
    assert (
        find("Users", 'emails[type eq "work"].value eq "A@example.test"')
        == find("Users", 'externalId eq "e1"')
        == [changed]
    )

    group = find("Groups", 'displayName eq "analysts"')[0]["id"]
    token = issuer.token("alice", oid="e1")
    join = {"op": "Add", "path": "members", "value": [{"$ref": None, "value": user}]}
    for path, operation, expected in [
        (f"Groups/{group}", join, 200),
        (f"Groups/{group}", join | {"op": "Remove"}, 403),
        (f"Groups/{group}", join | {"op": "replace"}, 200),
        (f"Users/{user}", {"op": "Replace", "path": "active", "value": "False"}, 401),
        (f"Users/{user}", {"op": "replace", "value": {"active": True, "userName": "alicia"}}, 200),
        (f"Groups/{group}", {"op": "Replace", "path": "displayName", "value": "readers"}, 200),
        (f"Groups/{group}", {"op": "remove", "path": f'members[value eq "{user}"]'}, 403),
    ]:
        patch(path, operation)
        assert status(admin, token) == expected, operation

    admin.call(
        "PUT",
        f"/scim/v2/Groups/{group}",
        {"displayName": "readers", "externalId": "guid", "members": [{"value": user}]},
    )
    assert len(find("Groups", f'id eq "{group}" and members[value eq "{user}"]')) == 1
    assert status(admin, issuer.token("bob", groups=["guid"])) == 200
    page = admin.call("GET", "/scim/v2/Users?startIndex=2&count=5")
    assert (page["totalResults"], len(page["Resources"])) == (2, 1)
    assert admin.send("GET", f"/scim/v2/Users?filter={quote('userName co 1')}").json["scimType"] == "invalidFilter"
    assert (
        admin.send(
            "PATCH",
            f"/scim/v2/Groups/{group}",
            {"Operations": [join | {"op": "remove"}, join | {"value": [{"value": "x"}]}]},
        ).status
        == 400
    )
    assert tarn.sql("SHOW MEMBERS") == [{"group": "readers", "member_type": "USER", "member": "alicia"}]
    admin.call("DELETE", f"/scim/v2/Users/{user}")
    assert (admin.send("GET", f"/scim/v2/Users/{user}").status, tarn.sql("SHOW MEMBERS")) == (404, [])


def test_a_name_inherits_nothing(admin, issuer, tarn):
    tarn.sql("CREATE USER boss; GRANT SELECT ON t TO USER boss")
    assert status(admin, issuer.token("mallory")) == 403
    assert status(admin, issuer.token("mallory", preferred_username="boss")) == 403
    refused = admin.bearing(issuer.token("7'1", preferred_username="Boss")).send("GET", TABLE)
    assert refused.status == 401
    admin.client(tarn).sql(refused.json["error"]["message"].split("run: ")[1])
    assert status(admin, issuer.token("7'1", preferred_username="married")) == 200
    assert status(admin, issuer.token("successor", preferred_username="boss")) == 401


def test_a_missing_user_claim_is_named(tarn, issuer):
    with serve(tarn, *issuer.options, "--oidc-user-claim", "upn") as server:
        assert 'no claim "upn"' in server.bearing(issuer.token("ann")).send("GET", TABLE).json["error"]["message"]
