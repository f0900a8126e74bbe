"""Starts emulators of Azure Storage and Google Cloud Storage, and says how clients reach them."""

import base64
import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit
from urllib.request import ProxyHandler, Request, build_opener
from uuid import uuid4

import jwt
from azure.storage.blob import ContainerClient, generate_account_sas
from azure.storage.blob._shared_access_signature import BlobSharedAccessSignature

from harness.paths import ROOT, installed
from harness.proxy import Call, Reply, start_proxy
from harness.servers import HOST, free_port, make_certificate, running
from harness.tarn import Tarn

ACCOUNT = "tarntest"
ACCOUNT_KEY = base64.b64encode(b"tarn-test-secret").decode()
OWN_TOKEN = "tarn-test-secret"
OPENER = build_opener(ProxyHandler({}))


def query_of(call: Call) -> dict[str, str]:
    return dict(parse_qsl(urlsplit(call.path).query))


def header_of(call: Call, name: str) -> str:
    return next((value for key, value in call.headers.items() if key.lower() == name), "")


def tarn_on(uri: str, folder: Path, variables: dict[str, str]) -> Tarn:
    """Tarn with its tables under `uri`, and its catalog in `folder`."""
    return Tarn(folder, ("--warehouse", f"{uri}/lake", "--catalog", "sqlite:catalog.db"), variables)


@dataclass(frozen=True)
class Azure:
    endpoint: str

    @property
    def connection_string(self) -> str:
        return f"AccountName={ACCOUNT};AccountKey={ACCOUNT_KEY};BlobEndpoint={self.endpoint}/{ACCOUNT}"

    @property
    def variables(self) -> dict[str, str]:
        return {"AZURE_STORAGE_CONNECTION_STRING": self.connection_string}

    def properties(self, vended: dict[str, str] | None = None) -> dict[str, str]:
        """For PyIceberg, with the account's key or with what a catalog vended.

        adlfs reaches an endpoint that has no TLS only by a connection string.
        """
        sas = vended and vended[f"adls.sas-token.{ACCOUNT}.dfs.core.windows.net"]
        limited = f"BlobEndpoint={self.endpoint}/{ACCOUNT};SharedAccessSignature={sas}"
        return {"adls.connection-string": limited if vended else self.connection_string}

    def _container(self, bucket: str) -> ContainerClient:
        return ContainerClient.from_connection_string(self.connection_string, bucket)

    def new_bucket(self, prefix: str = "b") -> str:
        name = prefix + uuid4().hex
        self._container(name).create_container()
        return name

    def uri(self, bucket: str) -> str:
        return f"abfss://{bucket}@{ACCOUNT}.dfs.core.windows.net"

    def put(self, bucket: str, key: str, content: bytes, **metadata: str) -> None:
        self._container(bucket).upload_blob(key, content, metadata=metadata)

    def keys(self, bucket: str) -> list[str]:
        return list(self._container(bucket).list_blob_names())

    def tarn(self, folder: Path, bucket: str) -> Tarn:
        return tarn_on(self.uri(bucket), folder, self.variables)


def account_sas() -> str:
    return str(generate_account_sas(ACCOUNT, ACCOUNT_KEY, "sco", "rwdlac", datetime.now(UTC) + timedelta(hours=2)))


@contextmanager
def start_azurite(folder: Path, *, takes_tokens: bool = False) -> Iterator[Azure]:
    """To take Entra ID's tokens it serves TLS, with the cert.pem and key.pem in `folder`."""
    port, log, peers = free_port(), folder / "azurite.log", installed("TARN_PEERS")
    command = [f"{peers}/bin/node", f"{peers}/azurite/node_modules/.bin/azurite-blob", "--blobPort", str(port)]
    command += ["--blobHost", HOST, "--silent", "--disableTelemetry", "--skipApiVersionCheck", "--inMemoryPersistence"]
    command += ["--oauth", "basic", "--cert", "cert.pem", "--key", "key.pem"] * takes_tokens
    variables = {"AZURITE_ACCOUNTS": f"{ACCOUNT}:{ACCOUNT_KEY}"}
    with running(command, log, lambda: "successfully listens" in log.read_text(), variables):
        yield Azure(f"{'https' if takes_tokens else 'http'}://{HOST}:{port}")


@contextmanager
def start_entra(folder: Path) -> Iterator[dict[str, dict[str, str]]]:
    """Stand-ins for Entra ID, a managed identity and `az`, with the cert.pem and key.pem in `folder`.

    Gives the variables for each way to sign in. They confine the SDK to that way.
    """
    tenant, now = str(uuid4()), int(time.time())
    claims = {"aud": "https://storage.azure.com", "iss": f"https://sts.windows.net/{tenant}/", "tid": tenant}
    token = jwt.encode(claims | {"oid": tenant, "iat": now, "nbf": now - 60, "exp": now + 3600}, "", "none")
    (folder / "az").write_text(f"#!/bin/sh\necho '{json.dumps({'accessToken': token, 'expires_on': now + 3600})}'\n")
    (folder / "az").chmod(0o700)

    def issue(call: Call, _: object) -> Reply:
        secret = header_of(call, "x-identity-header") or dict(parse_qsl(call.body.decode()))["client_secret"]
        if secret != OWN_TOKEN:
            return Reply(401)
        return Reply(200, json.dumps({"access_token": token, "expires_in": 3600}).encode())

    with start_proxy(f"http://{HOST}", certificate=folder) as entra:
        entra.rule = issue
        principal = {"AZURE_TENANT_ID": tenant, "AZURE_CLIENT_ID": "tarn", "AZURE_CLIENT_SECRET": OWN_TOKEN}
        ways = {
            "Environment": principal | {"AZURE_AUTHORITY_HOST": entra.url},
            "ManagedIdentity": {"IDENTITY_ENDPOINT": f"{entra.url}/msi/token", "IDENTITY_HEADER": OWN_TOKEN},
            "AzureCli": {"PATH": str(folder)},
        }
        yield {
            way: variables | {"AZURE_TOKEN_CREDENTIALS": f"{way}Credential", "SSL_CERT_FILE": str(folder / "cert.pem")}
            for way, variables in ways.items()
        }


def with_directories(call: Call, forward: Callable[[], Reply]) -> Reply:
    """A proxy's rule that gives Azurite the SAS for a directory, as an account with a hierarchical namespace has it.

    Microsoft's Python SDK works out what the signature must be.
    """
    query = query_of(call)
    if query.get("sr") != "d":
        return forward()
    path = urlsplit(call.path).path
    container, _, blob = unquote(path).removeprefix(f"/{ACCOUNT}/").partition("/")
    lists = query.get("comp") == "list"
    directory = "/".join((query.get("prefix", "") if lists else blob).split("/")[: int(query["sdd"])])
    signer = BlobSharedAccessSignature(ACCOUNT, ACCOUNT_KEY)
    signer.x_ms_version = query["sv"]
    terms: dict[str, Any] = {"permission": query["sp"], "expiry": query["se"], "protocol": query["spr"]}
    right = dict(parse_qsl(signer.generate_blob(container, directory, is_directory=True, sdd=query["sdd"], **terms)))
    needed = "l" if lists else {"PUT": "w", "DELETE": "d"}.get(call.method, "r")
    if query["sig"] != right["sig"] or needed not in query["sp"] or query["se"] < f"{datetime.now(UTC):%FT%TZ}":
        return Reply(403, b"", {"x-ms-error-code": "AuthenticationFailed"})
    rest = {name: value for name, value in query.items() if name not in right}
    call.path = f"{path}?{account_sas()}&{urlencode(rest, quote_via=quote)}"
    return forward()


def fetch_json(url: str, body: object = None) -> Any:  # noqa: ANN401
    """None if there is no such thing."""
    data = None if body is None else json.dumps(body).encode()
    with suppress(HTTPError):
        request = Request(url, data, {"Content-Type": "application/json"})
        with OPENER.open(request) as response:
            return json.load(response)
    return None


@dataclass(frozen=True)
class Gcs:
    endpoint: str

    @property
    def variables(self) -> dict[str, str]:
        return {"STORAGE_EMULATOR_HOST": self.endpoint}

    def properties(self, vended: dict[str, str] | None = None) -> dict[str, str]:
        """For PyIceberg, with a token for everything or with what a catalog vended."""
        expires = datetime.now(UTC) + timedelta(hours=2)
        own = {"gcs.oauth2.token": OWN_TOKEN, "gcs.oauth2.token-expires-at": str(int(expires.timestamp() * 1000))}
        return {"gcs.service.host": self.endpoint} | (vended or own)

    def credentials(self, folder: Path, kind: str = "authorized_user") -> dict[str, str]:
        """The variable for Application Default Credentials that get their tokens from the emulator."""
        fields = dict.fromkeys(("client_id", "client_secret", "refresh_token"), "tarn")
        if kind == "service_account":
            make_certificate(folder)
            key = (folder / "key.pem").read_text()
            fields = {"client_email": "tarn@example.com", "private_key_id": "1", "private_key": key}
        file = folder / "google.json"
        file.write_text(json.dumps({"type": kind, "token_uri": f"{self.endpoint}/token", **fields}))
        return {"GOOGLE_APPLICATION_CREDENTIALS": str(file)}

    def new_bucket(self, prefix: str = "b") -> str:
        """One whose name starts with "private" needs a token."""
        made = fetch_json(f"{self.endpoint}/storage/v1/b?project=tarn", {"name": prefix + uuid4().hex})
        return str(made["name"])

    def uri(self, bucket: str) -> str:
        return f"gs://{bucket}"

    def keys(self, bucket: str) -> list[str]:
        listing = fetch_json(f"{self.endpoint}/storage/v1/b/{bucket}/o?maxResults=1000000")
        return [item["name"] for item in listing.get("items", [])]

    def tarn(self, folder: Path, bucket: str) -> Tarn:
        return tarn_on(self.uri(bucket), folder, self.variables)


@contextmanager
def start_gcs(folder: Path) -> Iterator[Gcs]:
    """In a process of its own, since Arrow's client holds Python's lock while it waits for an answer."""
    log, address = folder / "gcs.log", folder / "gcs.url"
    command = [sys.executable, "-m", "harness.gcs_emulator", str(address)]
    with running(command, log, address.exists, {"PYTHONPATH": str(ROOT / "scripts")}):
        yield Gcs(address.read_text())
