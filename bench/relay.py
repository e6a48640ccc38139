"""A TCP relay on loopback that delays what passes, as a distant network would, and counts it."""

import queue
import socket
import threading
import time
from collections.abc import Callable

Packets = queue.Queue[tuple[float, bytes]]  # Each with the time when it is due.


def in_background(work: Callable[..., None], *arguments: object) -> None:
    threading.Thread(target=work, args=arguments, daemon=True).start()


class Relay:
    def __init__(self, added_to_round_trip: float = 0) -> None:
        self.delay = added_to_round_trip / 2
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port: int = self.listener.getsockname()[1]
        self.uploads: list[list[int]] = []

    def serve(self, target_port: int) -> None:
        in_background(self._accept, target_port)

    def callers(self) -> int:
        return len(self.uploads)

    def bytes_from_callers(self) -> int:
        return sum(counter[0] for counter in self.uploads)

    def _accept(self, target_port: int) -> None:
        while True:
            caller = self.listener.accept()[0]
            try:
                target = socket.create_connection(("127.0.0.1", target_port))
            except OSError:
                return
            self.uploads.append([0])
            for source, sink, counter in (caller, target, self.uploads[-1]), (target, caller, [0]):
                sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                in_flight: Packets = queue.Queue(64)
                in_background(self._receive, source, in_flight, counter)
                in_background(self._send, sink, in_flight)

    def _receive(self, source: socket.socket, in_flight: Packets, counter: list[int]) -> None:
        data = b"?"
        while data:
            try:
                data = source.recv(1 << 17)
            except OSError:
                data = b""
            counter[0] += len(data)
            in_flight.put((time.monotonic() + self.delay, data))

    def _send(self, sink: socket.socket, in_flight: Packets) -> None:
        try:
            while True:
                due, data = in_flight.get()
                if due > time.monotonic():
                    time.sleep(max(0, due - time.monotonic()))
                if not data:
                    return sink.shutdown(socket.SHUT_WR)
                sink.sendall(data)
        except OSError:
            pass
