"""OpenID Connect providers on loopback: Keycloak, and one that signs whatever it is told to."""

import json
import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from uuid import uuid4

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa

from harness.paths import installed
from harness.proxy import Call, Reply, start_proxy
from harness.servers import HOST, answers, free_port, running

AUDIENCE = "tarn"


@dataclass
class Issuer:
    url: str
    calls: list[Call]
    keys: dict[str, rsa.RSAPrivateKey] = field(default_factory=dict)

    @property
    def options(self) -> list[str]:
        """For `tarn serve`."""
        return ["--auth", "--oidc-issuer", self.url, "--oidc-audience", AUDIENCE]

    def rotate(self) -> None:
        self.keys = {uuid4().hex: rsa.generate_private_key(65537, 2048)}

    def token(self, user: str, **claims: object) -> str:
        """A claim that is None is left out."""
        usual = {
            "iss": self.url,
            "aud": AUDIENCE,
            "sub": user,
            "preferred_username": user,
            "exp": int(time.time()) + 600,
        }
        [(name, key)] = self.keys.items()
        return jwt.encode({k: v for k, v in (usual | claims).items() if v is not None}, key, "RS256", {"kid": name})

    def answer(self, call: Call, _: object) -> Reply:
        keys = [
            jwt.algorithms.RSAAlgorithm.to_jwk(key.public_key(), as_dict=True) | {"kid": name}
            for name, key in self.keys.items()
        ]
        return Reply(
            200, json.dumps({"keys": keys} if call.path == "/keys" else {"jwks_uri": f"{self.url}/keys"}).encode()
        )


@contextmanager
def start_issuer() -> Iterator[Issuer]:
    with start_proxy(f"http://{HOST}") as proxy:
        issuer = Issuer(proxy.url, proxy.calls)
        issuer.rotate()
        proxy.rule = issuer.answer
        yield issuer


@contextmanager
def start_keycloak(folder: Path, realm: Mapping[str, object]) -> Iterator[str]:
    """Gives the realm's issuer."""
    peers = installed("TARN_PEERS")
    [archive] = (peers / "jars/keycloak").glob("*.tar.gz")
    (folder / "data/import").mkdir(parents=True)
    subprocess.run(["tar", "-xf", archive, "-C", folder, "--strip-components=1"], check=True)
    (folder / "data/import/realm.json").write_text(json.dumps(realm))
    port = free_port()
    url = f"http://{HOST}:{port}/realms/{realm['realm']}"
    command = [
        str(folder / "bin/kc.sh"),
        "start-dev",
        f"--http-host={HOST}",
        f"--http-port={port}",
        "--cache=local",
        "--import-realm",
    ]
    variables = {"JAVA_HOME": str(peers / "lib/jvm"), "JAVA_OPTS_APPEND": "-XX:TieredStopAtLevel=1"}
    with running(command, folder / "keycloak.log", lambda: answers(url), variables):
        yield url
