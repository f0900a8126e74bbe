"""An HTTP proxy in front of one loopback server, which records, delays and spoils calls."""

import ssl
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

from harness.servers import HOST


@dataclass
class Call:
    method: str
    path: str
    headers: dict[str, str]
    body: bytes
    began: float
    ended: float = float("inf")


@dataclass(frozen=True)
class Reply:
    status: int
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)


# Given a call and a function that forwards it, gives the reply, or None to break the connection.
type Rule = Callable[[Call, Callable[[], Reply]], Reply | None]


@dataclass
class Proxy:
    url: str = ""
    rule: Rule | None = None
    calls: list[Call] = field(default_factory=list)


def round_trips(calls: Sequence[Call]) -> int:
    """The most calls of which each began after the one before had ended."""
    count, reached = 0, 0.0
    for call in sorted(calls, key=lambda call: call.ended):
        if call.began >= reached:
            count, reached = count + 1, call.ended
    return count


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, *_: object) -> None:
        """Clients may hang up."""


@contextmanager
def start_proxy(
    target: str, delay_seconds: float = 0, *, records: bool = True, certificate: Path | None = None
) -> Iterator[Proxy]:
    """It serves TLS if `certificate` is a folder with cert.pem and key.pem."""
    proxy = Proxy()

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def handle(self) -> None:
            with closing(HTTPConnection(urlsplit(target).netloc)) as self.upstream:
                super().handle()

        def forward(self, call: Call) -> Reply:
            self.upstream.request(call.method, call.path, call.body or None, call.headers)
            response = self.upstream.getresponse()
            headers = {name: value for name, value in response.getheaders() if name.lower() != "transfer-encoding"}
            if "content-length" in headers:
                headers["Content-Length"] = headers.pop("content-length")
            return Reply(response.status, response.read(), headers)

        def relay(self) -> None:
            began = time.monotonic()
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            call = Call(self.command, self.path, dict(self.headers), body, began)
            if records:
                proxy.calls.append(call)
            time.sleep(delay_seconds)
            reply = proxy.rule(call, lambda: self.forward(call)) if proxy.rule else self.forward(call)
            call.ended = time.monotonic()
            if reply is None:
                self.close_connection = True
                return
            self.send_response_only(reply.status)
            for name, value in ({"Content-Length": str(len(reply.body))} | reply.headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(reply.body)
            self.close_connection |= (
                len(reply.body) < int(reply.headers.get("Content-Length", 0)) and call.method != "HEAD"
            )

        do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay  # noqa: N815

    with _Server((HOST, 0), Handler) as server:
        if certificate:
            tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            tls.load_cert_chain(certificate / "cert.pem", certificate / "key.pem")
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        proxy.url = f"{'https' if certificate else 'http'}://{HOST}:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield proxy
        finally:
            server.shutdown()
