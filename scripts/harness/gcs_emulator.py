"""Runs gcp-storage-emulator behind a front that adds the documented behaviour that it lacks.

Its argument is a file, to which it writes the front's URL.
"""

import json
import re
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlsplit
from uuid import uuid4

from gcp_storage_emulator.server import create_server
from gcp_storage_emulator.storage import Storage

from harness.clouds import OWN_TOKEN, fetch_json, header_of, query_of
from harness.proxy import Call, Reply, start_proxy
from harness.servers import HOST, free_port

NO_BUCKET = "The specified bucket does not exist."


def json_reply(status: int, body: object) -> Reply:
    return Reply(status, json.dumps(body).encode(), {"Content-Type": "application/json"})


def gcs_refusal(status: int, message: str) -> Reply:
    return json_reply(status, {"error": {"code": status, "message": message}})


@dataclass
class StrictGcs:
    """A proxy's rule that gives gcp-storage-emulator preconditions, ranges from the end, and listings in pages."""

    emulator: str
    finished: dict[str, Reply] = field(default_factory=dict)
    lock: threading.Lock = field(default_factory=threading.Lock)

    def __call__(self, call: Call, forward: Callable[[], Reply]) -> Reply:
        query = query_of(call)
        found = re.search(r"/b/([^/]+)/o(?:/(.+))?$", urlsplit(call.path).path)
        with self.lock:
            if not found or call.method == "PUT":
                return self._upload(call, forward) if found else forward()
            bucket, name = found[1], unquote(found[2] or "") or query.get("name", "")
            if not name and call.method == "POST":
                name = json.loads(call.body)["name"]
            if not name and call.method == "GET":
                return self._page(query, forward())
            stored = fetch_json(f"{self.emulator}/storage/v1/b/{bucket}/o/{quote(name, safe='')}")
            has_bucket = stored or fetch_json(f"{self.emulator}/storage/v1/b/{bucket}")
            if not has_bucket or (not stored and call.method in ("GET", "DELETE")):
                return gcs_refusal(404, f"No such object: {bucket}/{name}" if has_bucket else NO_BUCKET)
            generation = stored["generation"] if stored else "0"
            if query.get("ifGenerationMatch", generation) != generation:
                return gcs_refusal(412, "At least one of the pre-conditions you specified did not hold.")
            if query.get("alt") == "media" and call.method == "GET":
                return self._download(call, forward, stored)
            reply = forward()
        if "Location" in reply.headers:
            upload = urlsplit(reply.headers["Location"])._replace(netloc=header_of(call, "host"))
            reply.headers["Location"] = upload.geturl()
        return reply

    def _upload(self, call: Call, forward: Callable[[], Reply]) -> Reply:
        """A resumable upload that has ended says so again, and one that has no bytes yet has no range."""
        reply = self.finished.get(call.path) or forward()
        if reply.status == HTTPStatus.OK:
            self.finished[call.path] = reply
        return replace(reply, headers={name: value for name, value in reply.headers.items() if value != "bytes=0-0"})

    @staticmethod
    def _download(call: Call, forward: Callable[[], Reply], stored: dict[str, str]) -> Reply:
        size, wanted = int(stored["size"]), header_of(call, "range")
        if wanted and size == 0:
            return gcs_refusal(416, "The requested range cannot be satisfied.")
        if wanted.startswith("bytes=-"):
            call.headers = {"Range": f"bytes={max(size - int(wanted[7:]), 0)}-"}
        reply = forward()
        return replace(reply, headers=reply.headers | {"x-goog-generation": stored["generation"]})

    @staticmethod
    def _page(query: dict[str, str], reply: Reply) -> Reply:
        if reply.status != HTTPStatus.OK:
            return gcs_refusal(404, NO_BUCKET)
        first, most = max(query.get("startOffset", ""), query.get("pageToken", "")), int(query.get("maxResults", 1000))
        listing = json.loads(reply.body)
        items = sorted((item for item in listing["items"] if item["name"] >= first), key=lambda item: item["name"])
        more = {"nextPageToken": items[most]["name"]} if len(items) > most else {}
        return json_reply(200, listing | {"items": items[:most]} | more)


@dataclass
class GoogleTokens:
    """A proxy's rule that issues and downscopes tokens, and holds each call to its token's access boundary."""

    boundaries: dict[str, list[Any]] = field(default_factory=dict)

    def __call__(self, call: Call, forward: Callable[[], Reply]) -> Reply:
        if call.path == "/token":
            return json_reply(200, {"access_token": OWN_TOKEN, "expires_in": 3600, "token_type": "Bearer"})
        if call.path == "/v1/token":
            form, token = dict(parse_qsl(call.body.decode())), uuid4().hex
            assert form["grant_type"] == "urn:ietf:params:oauth:grant-type:token-exchange"
            assert form["subject_token"] == OWN_TOKEN
            self.boundaries[token] = json.loads(form["options"])["accessBoundary"]["accessBoundaryRules"]
            return json_reply(200, {"access_token": token, "token_type": "Bearer"})
        token = header_of(call, "authorization").removeprefix("Bearer ")
        # The address of a resumable upload, to which its bytes are put, is a credential itself.
        is_open = token == OWN_TOKEN or "/b/private" not in call.path or call.method == "PUT"
        if is_open or any(self._allows(rule, call) for rule in self.boundaries.get(token, [])):
            return forward()
        return gcs_refusal(403, "Permission denied")

    @staticmethod
    def _allows(rule: Any, call: Call) -> bool:  # noqa: ANN401
        query = query_of(call)
        bucket, _, name = urlsplit(call.path).path.partition("/b/")[2].partition("/o")
        name = unquote(name[1:]) or query.get("name", "")
        resource = f"projects/_/buckets/{bucket}"
        facts = {
            "resource.name": f"{resource}/objects/{name}" if name else resource,
            'api.getAttribute("storage.googleapis.com/objectListPrefix", "")': query.get("prefix", ""),
        }

        def holds(term: str) -> bool:
            found = re.fullmatch(r'(.*)\.startsWith\((".*")\)', term)
            assert found, term
            return bool(facts[found[1]].startswith(json.loads(found[2])))

        alternatives = rule["availabilityCondition"]["expression"].split(" || ")
        return (
            rule["availableResource"] == f"//storage.googleapis.com/{resource}"
            and (call.method == "GET" or rule["availablePermissions"] == ["inRole:roles/storage.objectUser"])
            and any(map(holds, alternatives))
        )


def main(address: Path) -> None:
    port = free_port()
    # It would write out its whole catalog for each upload, though nothing reads that again.
    Storage._write_config_to_file = lambda _: None  # noqa: SLF001
    create_server(HOST, port, in_memory=True).start()
    tokens, strict = GoogleTokens(), StrictGcs(f"http://{HOST}:{port}")
    with start_proxy(strict.emulator, records=False) as front:
        front.rule = lambda call, forward: tokens(call, lambda: strict(call, forward))
        address.with_suffix("").write_text(front.url)
        address.with_suffix("").rename(address)
        threading.Event().wait()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
