"""Stands between Flowloom and a server, to add TLS, count what travels or cut the line."""

import selectors
import socket
import ssl
import threading
from contextlib import suppress

from servers.base import Certificate, free_port


class Relay:
    def __init__(self, to_port: int, certificate: Certificate | None = None) -> None:
        self.port, self.to_port = free_port(), to_port
        #: How many bytes the server has sent.
        self.answered = 0
        #: The line is cut once, when `answered` passes this.
        self.cut_at: int | None = None
        self.sockets: list[socket.socket] = []
        self.tls = None
        if certificate:
            self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            self.tls.load_cert_chain(certificate.cert, certificate.key)

    def open(self) -> "Relay":
        listener = socket.create_server(("127.0.0.1", self.port))
        self.sockets.append(listener)
        threading.Thread(target=self.accept, args=[listener], daemon=True).start()
        return self

    def close(self) -> None:
        while self.sockets:
            with suppress(OSError), self.sockets.pop(0) as each:
                each.shutdown(socket.SHUT_RDWR)

    def accept(self, listener: socket.socket) -> None:
        with suppress(OSError):
            while True:
                threading.Thread(target=self.join, args=[listener.accept()[0]], daemon=True).start()

    def join(self, client: socket.socket) -> None:
        with suppress(OSError, ValueError), client, socket.create_connection(("127.0.0.1", self.to_port)) as server:
            for each in client, server:
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with self.tls.wrap_socket(client, server_side=True) if self.tls else client as outer:
                self.sockets += [outer, server]
                self.carry(outer, server)

    def carry(self, client: socket.socket, server: socket.socket) -> None:
        waiting = selectors.PollSelector()
        for each in client, server:
            waiting.register(each, selectors.EVENT_READ)
        while True:
            for source in [key.fileobj for key, _ in waiting.select()]:
                if not (data := source.recv(1 << 16)):
                    return
                self.answered += len(data) if source is server else 0
                if self.cut_at is not None and self.answered > self.cut_at:
                    self.cut_at = None
                    return
                (client if source is server else server).sendall(data)
