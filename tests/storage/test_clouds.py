"""Azure Storage and Google Cloud Storage, on emulators behind a proxy that spoils calls."""

import json
import subprocess
import threading
from collections import Counter
from dataclasses import replace
from urllib.parse import parse_qs, unquote, urlsplit

import pyarrow as pa
import pytest
from azure.core.exceptions import HttpResponseError
from deltalake import write_deltalake
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.io import load_file_io

from harness import engines
from harness.clouds import (
    ACCOUNT,
    ACCOUNT_KEY,
    OWN_TOKEN,
    Gcs,
    account_sas,
    header_of,
    query_of,
    start_azurite,
    start_entra,
    with_directories,
)
from harness.flight import connect, rows, value
from harness.paths import BINARY
from harness.proxy import Reply, start_proxy
from harness.rest import serve
from harness.servers import make_certificate
from harness.tarn import Tarn, environment

TABLE = "namespaces/main/tables/t"
ON_BOTH = pytest.mark.parametrize("kind", ["azure", "gcs"])


@pytest.fixture
def proxy(request, kind):
    with start_proxy(request.getfixturevalue(kind).endpoint) as started:
        yield started


@pytest.fixture
def direct(request, kind):
    return request.getfixturevalue(kind)


@pytest.fixture
def cloud(direct, proxy):
    return replace(direct, endpoint=proxy.url)


@pytest.fixture
def bucket(direct):
    return direct.new_bucket()


@pytest.fixture
def tarn(cloud, bucket, tmp_path):
    return cloud.tarn(tmp_path, bucket).with_options("--disk-cache", "0")


def error_of(tarn, sql):
    done = tarn.attempt("sql", "-c", sql)
    assert done.returncode == 1
    assert ACCOUNT_KEY not in done.stderr
    assert OWN_TOKEN not in done.stderr
    return done.stderr


def run_contract(tests, uri, variables):
    command = [BINARY.with_name("tarn_unit_tests"), f"--gtest_filter=StoreContract.{tests}"]
    env = environment(**variables, TARN_TEST_WAREHOUSE=uri)
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout[-4000:]
    assert "[  PASSED  ] 0" not in done.stdout


def lose_reply(_, forward):
    forward()


def cut_reply(call, forward):
    reply = forward()
    if call.method != "GET" or reply.status != 206:
        return reply
    return Reply(206, reply.body[: len(reply.body) // 2], reply.headers)


# Each call meets these in turn, and then gets through.
FAULTS = [lambda *_: Reply(503), lose_reply, lambda *_: Reply(429), cut_reply]


@pytest.mark.parametrize("kind", ["s3", "azure", "gcs"])
def test_contract_holds_through_throttling_and_unknown_outcomes(cloud, bucket, proxy):
    seen = Counter()

    def spoil(call, forward):
        key = (call.method, call.path, len(call.body), header_of(call, "range") + header_of(call, "x-ms-range"))
        seen[key] += 1
        return FAULTS[seen[key] - 1](call, forward) if seen[key] <= len(FAULTS) else forward()

    proxy.rule = spoil
    run_contract("*-*ManyFiles*", cloud.uri(bucket), cloud.variables)


@pytest.mark.parametrize("kind", ["s3", "azure", "gcs"])
def test_contract_holds_for_listings_of_several_pages(kind, cloud, bucket, proxy):
    variables = cloud.variables
    if kind == "azure":
        # A page has 5,000 blobs unless the call asks for fewer. Only a SAS leaves the query unsigned.
        connection = f"BlobEndpoint={proxy.url}/{ACCOUNT};SharedAccessSignature={account_sas()}"
        variables = {"AZURE_STORAGE_CONNECTION_STRING": connection}

        def shorten(call, forward):
            call.path += "&maxresults=600" * ("comp=list" in call.path)
            return forward()

        proxy.rule = shorten
    run_contract("*ManyFiles*", cloud.uri(bucket), variables)
    assert [call for call in proxy.calls if any(word in call.path for word in ("marker=", "startOffset=", "-token="))]


@ON_BOTH
def test_a_lake_is_loaded_changed_kept_and_purged(tarn, cloud, direct, bucket):
    uri = cloud.uri(bucket)
    tarn.sql(f"COPY (SELECT range AS id, 'v' || range AS v FROM range(100)) TO '{uri}/in/a b.csv'")
    tarn.run("load", "t", f"{uri}/in/*.csv")
    tarn.sql(
        "ALTER TABLE t SET PROPERTIES ('tarn.maintenance.grace-ms' = '0')",
        "DELETE FROM t WHERE id < 10",
        f"INSERT INTO t FROM '{uri}/in/a b.csv' WHERE id = 3",
        "CALL system.forget('t', 'id = 50')",
        "CALL system.maintain()",
    )
    tarn.run("check", "t")
    table = engines.PyIceberg(direct.properties()).read(tarn.metadata_uri("t"))
    assert sorted(table["id"].to_pylist()) == [3, *range(10, 50), *range(51, 100)]
    assert tarn.value('SELECT count(*) FROM "t$all_files"') == len(
        [key for key in direct.keys(bucket) if key.endswith(".parquet")]
    )
    tarn.sql("DROP TABLE t PURGE")
    assert direct.keys(bucket) == ["in/a b.csv"]


def test_tables_are_copied_imported_and_backed_up_between_clouds(azure, gcs, s3, tmp_path):
    first, second, third = (cloud.uri(cloud.new_bucket()) for cloud in (azure, gcs, s3))
    tarn = Tarn(tmp_path, variables=azure.variables | gcs.variables | s3.variables)
    lake = tarn.with_options("--warehouse", f"{first}/lake", "--catalog", "sqlite:catalog.db")
    lake.sql("CREATE TABLE t AS FROM range(100)", "DELETE FROM t WHERE range < 10")
    lake.run("copy", "t", f"{second}/t")
    tarn.sql(f"CALL system.register_table('u', '{second}/t')")
    tarn.run("copy", "u", f"{third}/t")
    container = urlsplit(first).username
    for place in (f"{third}/t", f"az://{container}/lake/main/t", f"wasbs://{container}@{ACCOUNT}/lake/main/t"):
        assert tarn.value(f"SELECT count(*) FROM iceberg_scan('{place}')") == 90
    lake.run("backup", f"{second}/backup")
    restored = replace(tarn, folder=tmp_path / "restored")
    restored.run("restore", f"{second}/backup")
    assert restored.value("SELECT count(*) FROM t") == 90

    write_deltalake(tmp_path / "delta", pa.table({"n": [1, 2, 3]}))
    for file in (tmp_path / "delta").rglob("*.*"):
        azure.put(container, str(file.relative_to(tmp_path)), file.read_bytes())
    lake.run("import", "d", f"az://{container}/delta")
    assert lake.value("SELECT sum(n) FROM d") == 6


@ON_BOTH
def test_a_writer_killed_at_each_call_leaves_the_table_whole(tarn, proxy):
    tarn.sql("CREATE TABLE t AS SELECT range AS id, 0 AS n FROM range(10)")
    outcomes = set()
    for fatal in range(1, 50):
        before, writes, started = tarn.value("SELECT min(n) FROM t"), [], threading.Event()

        def kill(call, forward, fatal=fatal, writes=writes, started=started):
            reply = forward()
            writes.extend([call] * (call.method != "GET"))
            if len(writes) == fatal and started.wait():
                writer.kill()
            return reply

        proxy.rule = kill
        with tarn.start("sql", "-c", "UPDATE t SET n = n + 1") as writer:
            started.set()
            writer.communicate()
        proxy.rule = None
        [after] = tarn.sql("SELECT count(*) AS rows, min(n) AS least, max(n) AS most FROM t")
        assert (after["rows"], after["least"]) == (10, after["most"])
        outcomes.add((writer.returncode, after["most"] - before))
        if writer.returncode == 0:
            break
    assert {(-9, 0), (0, 1)} <= outcomes <= {(-9, 0), (-9, 1), (0, 1)}
    tarn.run("check", "t")


@ON_BOTH
def test_errors_name_the_file_and_the_way_out(kind, tarn, cloud, proxy, bucket):
    assert "create it, or correct its name" in error_of(tarn, f"FROM '{cloud.uri('absent')}/a.parquet'")
    assert "absent.parquet" in error_of(tarn, f"FROM '{cloud.uri(bucket)}/absent.parquet'")
    proxy.rule = lambda *_: Reply(403)
    origin = {"azure": "the account key", "gcs": "application default"}[kind]
    assert origin in error_of(tarn, "CREATE TABLE t AS SELECT 1")


def test_azure_needs_an_account_and_a_credential(tmp_path):
    tarn = Tarn(tmp_path)
    assert "set AZURE_STORAGE_ACCOUNT" in error_of(tarn, "FROM 'az://container/a.parquet'")
    unusable = replace(tarn, variables={"AZURE_STORAGE_CONNECTION_STRING": "BlobEndpoint=https://127.0.0.1:1/account"})
    assert "az login" in error_of(unusable, "FROM 'az://container/a.parquet'")


def test_each_way_signs_in_to_azure_and_a_principal_signs_for_the_server_s_sql(tmp_path, monkeypatch):
    make_certificate(tmp_path)
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "cert.pem"))
    with start_azurite(tmp_path, takes_tokens=True) as azure, start_entra(tmp_path) as ways:
        account = {"AZURE_STORAGE_CONNECTION_STRING": f"BlobEndpoint={azure.endpoint}/{ACCOUNT}"}
        variables = account | ways["Environment"]
        tarn = replace(azure.tarn(tmp_path, azure.new_bucket()), variables=variables)
        tarn.sql("CREATE TABLE t AS SELECT 1 AS id")
        assert [replace(tarn, variables=account | way).value("FROM t") for way in ways.values()] == [1, 1, 1]
        assert "no credential" in error_of(replace(tarn, variables=variables | {"AZURE_CLIENT_SECRET": "x"}), "FROM t")
        with serve(tarn, "--auth") as server, connect(server) as connection:
            rows(connection, "INSERT INTO t VALUES (2)")
            assert value(connection, "SELECT sum(id)::INT FROM t") == 3


@pytest.mark.parametrize("kind", ["gcs"])
@pytest.mark.parametrize("credential", ["authorized_user", "service_account"])
def test_an_upload_to_google_outlasts_its_token(credential, cloud, direct, proxy, tmp_path):
    def expire(call, forward):
        return Reply(401) if call.method == "PUT" and header_of(call, "authorization") else forward()

    proxy.rule = expire
    variables = cloud.variables | direct.credentials(tmp_path, credential)
    run_contract("*Large*", cloud.uri(direct.new_bucket("private")), variables)
    assert any(call.method == "PUT" for call in proxy.calls)


@pytest.mark.parametrize("kind", ["azure"])
def test_a_purge_removes_the_folders_of_a_hierarchical_namespace(tarn, direct, bucket):
    tarn.sql("CREATE TABLE t AS SELECT 1 AS id")
    for folder in ("lake/main", "lake/main/t", "lake/main/t/data", "lake/main/t/data/a", "lake/main/t2"):
        direct.put(bucket, folder, b"", hdi_isfolder="true")
    assert tarn.value("FROM t") == 1
    tarn.sql("DROP TABLE t PURGE")
    assert direct.keys(bucket) == ["lake/main", "lake/main/t2"]


@ON_BOTH
def test_forget_removes_old_versions(kind, tarn, direct, proxy, bucket):
    old, removed = set(), set()

    def listing():
        versions = [(name, "1") for name in old] + [(name, "2") for name in direct.keys(bucket)]
        if kind == "gcs":
            ended = {"1": {"timeDeleted": "2026-01-01T00:00:00Z"}, "2": {}}
            return json.dumps({"items": [{"name": name, "generation": n} | ended[n] for name, n in versions]})
        current = {"1": "", "2": "<IsCurrentVersion>true</IsCurrentVersion>"}
        blobs = "".join(
            f"<Blob><Name>{name}</Name><VersionId>{n}</VersionId>{current[n]}</Blob>" for name, n in versions
        )
        return f"<EnumerationResults><Blobs>{blobs}</Blobs></EnumerationResults>"

    def keep_versions(call, forward):
        query, name = query_of(call), "lake/" + unquote(urlsplit(call.path).path).partition("/lake/")[2]
        if query.get("include") == "versions" or query.get("versions") == "true":
            return Reply(200, listing().encode())
        if version := query.get("versionid") or query.get("generation"):
            removed.add((name, version))
            return Reply({"azure": 202, "gcs": 204}[kind])
        if call.method == "DELETE":
            old.add(name)
        return forward()

    proxy.rule = keep_versions
    assert (
        tarn.value("CREATE TABLE t AS FROM range(3); CALL system.forget('t', 'range = 1'); SELECT count(*) FROM t") == 2
    )
    assert any(name.endswith(".parquet") for name in old)
    assert removed == {(name, "1") for name in old}


@pytest.fixture
def vending(kind, cloud, direct, proxy, tmp_path):
    """A server that can limit a credential to a table, with two tables; and their cloud and bucket."""
    proxy.rule = with_directories
    options, credentials = [], {}
    if kind == "gcs":
        cloud, options = direct, ["--sts-endpoint", direct.endpoint]
        credentials = direct.credentials(tmp_path, "service_account")
    bucket = direct.new_bucket("private")
    tarn = cloud.tarn(tmp_path, bucket)
    tarn = replace(tarn, variables=tarn.variables | credentials)
    tarn.sql("CREATE TABLE t AS SELECT 1::BIGINT AS id", "CREATE TABLE t2 AS SELECT 2 AS id")
    with serve(tarn, "--auth", *options) as server:
        yield server, cloud, bucket


def allowed(cloud, caller, bucket):
    """What the credential that `caller` is given for t can do, tried with PyIceberg's clients."""
    loaded = caller.call("GET", TABLE)
    [credential] = loaded["storage-credentials"]
    assert credential["prefix"] == loaded["metadata"]["location"] + "/"
    uri = cloud.uri(bucket)
    files, lake = load_file_io(cloud.properties(credential["config"]), uri), f"{uri}/lake/main"

    def works(action, path):
        try:
            with files.new_input(path).open() if action == "read" else files.new_output(path).create(True) as file:
                file.read() if action == "read" else file.write(b"x")
        except (OSError, HttpResponseError, RuntimeError):
            return False
        return True

    return {
        (action, table)
        for action, name in (("read", "metadata/version-hint.text"), ("write", "data/x"))
        for table in ("t", "t2")
        if works(action, f"{lake}/{table}/{name}")
    }


@ON_BOTH
def test_a_vended_credential_reaches_one_table(kind, vending, tmp_path):
    (vending, cloud, bucket), tarn = vending, Tarn(tmp_path / "client")
    reader, writer = vending.user("reader", ("SELECT", "main.t")), vending.user("writer", ("MODIFY", "main.t"))
    assert allowed(cloud, reader, bucket) == {("read", "t")}
    assert allowed(cloud, writer, bucket) == {("read", "t"), ("write", "t")}

    host = f"{ACCOUNT}.dfs.core.windows.net"
    names = {
        "azure": [f"adls.sas-token.{host}", f"adls.sas-token-expires-at-ms.{host}"],
        "gcs": ["gcs.oauth2.token", "gcs.oauth2.token-expires-at"],
    }[kind]
    config = reader.call("GET", TABLE)["config"]
    [renewal] = (path for name, path in config.items() if name.endswith("refresh-credentials-endpoint"))
    [renewed] = reader.call("GET", f"/{renewal}")["storage-credentials"]
    assert set(names) <= config.keys() & renewed["config"].keys()
    assert ACCOUNT_KEY not in json.dumps(config)
    assert OWN_TOKEN not in json.dumps(config)

    config = writer.call("GET", TABLE)["config"]
    table = RestCatalog("lake", uri=vending.url, token=writer.token, **cloud.properties(config)).load_table("main.t")
    table.append(pa.table({"id": [5]}))
    writer.client(tarn).sql("INSERT INTO t VALUES (7)")
    assert sorted(table.refresh().scan().to_arrow()["id"].to_pylist()) == [1, 5, 7]
    with connect(vending) as connection:
        rows(connection, "CREATE TABLE u AS FROM t")
        assert value(connection, "SELECT sum(id)::INT FROM u") == 13
    # This deletes metadata files too.
    assert vending.client(tarn).value("CALL system.forget('t', 'id = 5'); SELECT sum(id)::INT FROM t") == 8
    explained = vending.client(tarn).run("access", "explain", "reader", "main.t").stdout
    assert "storage: other tables" in explained
    assert "FAULT" not in explained


@ON_BOTH
def test_a_writer_cannot_alter_a_table_by_overwriting_its_metadata_file(vending, tmp_path):
    vending, cloud, bucket = vending
    loaded = vending.user("writer", ("MODIFY", "main.t")).call("GET", TABLE)
    files = load_file_io(cloud.properties(loaded["config"]), cloud.uri(bucket))

    def put(uri, **changes):
        with files.new_output(uri).create(overwrite=True) as file:
            file.write(json.dumps(loaded["metadata"] | changes).encode())

    put(loaded["metadata-location"], properties={"altered": "true"})
    tarn = cloud.tarn(tmp_path, bucket)
    tarn = replace(tarn, variables=tarn.variables | (cloud.credentials(tmp_path) if isinstance(cloud, Gcs) else {}))
    assert "has been changed since the catalog wrote it" in error_of(tarn, "FROM t")
    assert "has been changed" in tarn.attempt("backup", "backup").stderr

    # Spark's rewrite_table_path changes such a file too, and gives it the same name in another folder.
    copy = loaded["metadata-location"].replace("/metadata/", "/copy/")
    put(copy, properties={"copied": "true"})
    assert tarn.value(f"FROM iceberg_scan('{copy}')") == 1


@ON_BOTH
@pytest.mark.parametrize("place", ["config", "storage-credentials"])
def test_another_catalog_s_credential_is_used_and_renewed(kind, place, vending, tmp_path):
    """The catalog is Tarn's, with only the names that Iceberg Java defines. Its first credential has expired."""
    vending, *_ = vending
    names = {
        "azure": [f"adls.{name}.{ACCOUNT}" for name in ("sas-token", "sas-token-expires-at-ms", "connection-string")],
        "gcs": ["gcs.oauth2.token", "gcs.oauth2.token-expires-at", "gcs.service.host"],
    }[kind]
    loads = []

    def plain(call, forward):
        call.headers = {"Authorization": header_of(call, "authorization")}
        reply = forward()
        if not call.path.partition("?")[0].endswith("/tables/t"):
            return reply
        loaded = json.loads(reply.body)
        config = {name: loaded["config"][name] for name in names}
        config |= {} if loads else {names[0]: "sig=expired", names[1]: "1"}
        loads.append(call)
        vended = {
            "config": config,
            "storage-credentials": [{"prefix": loaded["metadata"]["location"], "config": config}],
        }
        kept = {name: loaded[name] for name in ("metadata", "metadata-location")}
        return Reply(200, json.dumps(kept | {place: vended[place]}).encode())

    with start_proxy(vending.url) as other:
        other.rule = plain
        assert replace(vending, url=other.url).client(Tarn(tmp_path / "client")).value("FROM t") == 1
    assert len(loads) == 2


@pytest.mark.parametrize("kind", ["azure"])
def test_an_account_with_no_directories_gets_no_sas_for_a_folder(tarn, proxy):
    tarn.sql("CREATE TABLE t AS SELECT 1 AS id")
    with serve(tarn, "--auth") as server, connect(server) as connection:
        assert "sas-token" not in json.dumps(server.call("GET", TABLE))
        assert b"hierarchical namespace" in server.send("GET", f"{TABLE}/credentials").body
        proxy.calls.clear()
        rows(connection, "INSERT INTO t VALUES (2)")
        rows(connection, "CREATE TABLE u AS FROM t")
        assert value(connection, "SELECT sum(id)::INT FROM u") == 3
    data_calls = [parse_qs(urlsplit(call.path).query) for call in proxy.calls if ".parquet" in call.path]
    assert {query["sr"][0] for query in data_calls} == {"b"}


@pytest.mark.parametrize("kind", ["gcs"])
def test_a_server_with_no_options_runs_sql_on_an_emulator(tarn):
    with serve(tarn) as server, connect(server) as connection:
        rows(connection, "CREATE TABLE t AS SELECT 1 AS id")
        assert value(connection, "FROM t") == 1
