"""The routes of Confluent's schema registry that serializers and readers use, on loopback."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote, urlsplit
from uuid import UUID

from harness.proxy import Call, Proxy, Reply, start_proxy
from harness.servers import HOST

type Schema = dict[str, Any]


def _missing(code: int) -> Reply:
    return Reply(404, json.dumps({"error_code": code, "message": "Not found"}).encode())


@dataclass
class Registry:
    proxy: Proxy
    schemas: list[Schema] = field(default_factory=list)
    subjects: dict[str, list[Schema]] = field(default_factory=dict)
    faults: list[Reply | None] = field(default_factory=list)  # The next replies. None breaks the connection.

    @property
    def url(self) -> str:
        return self.proxy.url

    def register(self, subject: str, schema: Schema) -> Schema:
        """`schema` has `schema`, and may have `schemaType` and `references`."""
        versions = self.subjects.setdefault(subject, [])
        for known in versions:
            if all(known.get(part) == schema.get(part) for part in ("schema", "references")):
                return known
        number = len(self.schemas) + 1
        guid = str(UUID(int=(0xABCDEF << 100) + number))
        added = schema | {"id": number, "guid": guid, "subject": subject, "version": len(versions) + 1}
        self.schemas.append(added)
        versions.append(added)
        return added

    def answer(self, call: Call, _: Callable[[], Reply]) -> Reply | None:
        if self.faults:
            return self.faults.pop(0)
        match call.method, [unquote(part) for part in urlsplit(call.path).path.split("/")[1:]]:
            case "POST", ["subjects", subject] | ["subjects", subject, "versions"]:
                found, code = [self.register(subject, json.loads(call.body))], 0
            case "GET", ["subjects", subject, "versions", version]:
                found = [known for known in self.subjects.get(subject, []) if str(known["version"]) == version]
                code = 40402 if subject in self.subjects else 40401
            case "GET", ["schemas", "ids" | "guids" as route, name]:
                found, code = [known for known in self.schemas if str(known[route[:-1]]) == name], 40403
            case _:
                found, code = [], 404
        return Reply(200, json.dumps(found[0]).encode()) if found else _missing(code)


@contextmanager
def start_registry() -> Iterator[Registry]:
    with start_proxy(f"http://{HOST}") as proxy:
        registry = Registry(proxy)
        proxy.rule = registry.answer
        yield registry
