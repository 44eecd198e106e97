"""A loopback relay to one test server: a forwarder, an HTTP CONNECT proxy, or a bad line."""

import socket
import threading
import time
from contextlib import AbstractContextManager, suppress


class Relay(AbstractContextManager):
    """`budget()` gives the bytes that a new connection may send before it is cut.

    `rate` is in bytes a second, for each connection and direction.
    """

    def __init__(self, ports, *, connect=False, budget=None, rate=None):
        self._rate = rate
        self._ports, self._speaks_connect, self._budget = ports, connect, budget
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.requests, self.cuts, self.sent = [], 0, 0
        threading.Thread(target=self._accept, daemon=True).start()

    def __exit__(self, *error):
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client):
        with client, suppress(OSError):
            port = self._asked_port(client) if self._speaks_connect else self._ports[0]
            if port not in self._ports:
                return
            with socket.create_connection(("127.0.0.1", port)) as server:
                if self._speaks_connect:
                    client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                back = threading.Thread(target=self._pump, args=(server, client, None), daemon=True)
                back.start()
                self._pump(client, server, self._budget() if self._budget else float("inf"))
                back.join()

    def _asked_port(self, client):
        request = b""
        while b"\r\n\r\n" not in request and (data := client.recv(4096)):
            request += data
        self.requests.append(request.decode())
        return int(request.split()[1].rpartition(b":")[2]) if request else None

    def _pump(self, source, target, budget):
        with suppress(OSError):
            while data := source.recv(self._rate // 10 if self._rate else 65536):
                if self._rate:
                    time.sleep(len(data) / self._rate)
                if budget is not None:
                    self.sent += len(data)
                    if len(data) > budget:
                        target.sendall(data[:budget])
                        time.sleep(0.05)  # On a real line, what got through is read before the cut.
                        self.cuts += 1
                        break
                    budget -= len(data)
                target.sendall(data)
        for end in (source, target):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
