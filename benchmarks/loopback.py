"""An HTTP server that adds as little as it can to a measure."""

import socket
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from io import BufferedIOBase


@dataclass(frozen=True)
class Request:
    method: str
    target: str
    #: By lower-case name.
    headers: dict[str, str]
    body: bytes
    #: `time.perf_counter()` when its last byte was read.
    arrived: float


@dataclass(frozen=True)
class Response:
    status: int = 200
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)

    def encoded(self) -> bytes:
        headers = self.headers | {"Content-Length": str(len(self.body))}
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        return f"HTTP/1.1 {self.status} Status\r\n{lines}\r\n".encode() + self.body


Answer = Callable[[Request], Response]


@contextmanager
def serving(answer: Answer, tls: ssl.SSLContext | None = None) -> Iterator[str]:
    """Gives the server's host and port."""

    def accept() -> None:
        with suppress(OSError):
            while True:
                talk = (listener.accept()[0], answer, tls)
                threading.Thread(target=_talk, args=talk, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        try:
            yield f"127.0.0.1:{listener.getsockname()[1]}"
        finally:
            listener.shutdown(socket.SHUT_RDWR)


def _talk(peer: socket.socket, answer: Answer, tls: ssl.SSLContext | None) -> None:
    # Nagle's algorithm would hold an answer back for a delayed acknowledgement.
    peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with suppress(OSError):
        if tls:
            peer = tls.wrap_socket(peer, server_side=True)
        with peer, peer.makefile("rb") as stream:
            while request := _read(stream):
                peer.sendall(answer(request).encoded())


def _read(stream: BufferedIOBase) -> Request | None:
    first = stream.readline().decode().split()
    if not first:
        return None
    headers = {}
    while line := stream.readline().decode().strip():
        name, _, value = line.partition(":")
        headers[name.lower()] = value.strip()
    body = stream.read(int(headers.get("content-length", 0)))
    return Request(first[0], first[1], headers, body, time.perf_counter())
