"""The connection of a command that runs in a container."""

import socket
import struct
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from typing import Any

from orchestrator.runtimes import terminal
from orchestrator.runtimes.docker.connection import cut
from orchestrator.runtimes.docker.engine import Engine, faults

_FRAME = struct.Struct(">BxxxL")


class Stream:
    """The SDK's own reader loses the output that comes with the reply's headers, as it often does over a network."""

    def __init__(self, api: Any, execution: Any, *, tty: bool = False) -> None:
        raw = api.exec_start(execution, tty=tty, socket=True)
        self._response, self._tty = raw._response, tty
        self.connection: socket.socket = raw._sock
        self.connection.settimeout(None)

    def output(self) -> Iterator[tuple[int, bytes]]:
        """Each piece with its descriptor. A terminal's output is bare, and any other comes in frames."""
        reader = self._response.raw._fp.fp
        with suppress(ConnectionResetError):  # how a connection ends when input was left unread
            while self._tty and (chunk := reader.read1(terminal.CHUNK)):
                yield terminal.STDOUT, chunk
            while len(header := reader.read(_FRAME.size)) == _FRAME.size:
                kind, size = _FRAME.unpack(header)
                yield terminal.STDOUT if kind == terminal.STDOUT else terminal.STDERR, reader.read(size)

    def end_input(self) -> None:
        socket.socket.shutdown(self.connection, socket.SHUT_WR)  # a TLS socket's own method would stop decrypting too

    def cut(self) -> None:
        cut(self.connection)

    def close(self) -> None:
        self._response.close()


# MERGED A command in a container, on the caller's standard streams.
# The command waits for one line from us, as a terminal can be given its size only once it is there.
_WAIT = ["/bin/sh", "-c", 'read -r _; exec "$@"', "sh"]


def run_attached(engine: Engine, container: str, command: Sequence[str], variables: Mapping[str, str]) -> Any:
    """Returns the execution, once its output has ended."""
    api, tty = engine.api, terminal.is_terminal()
    with faults():
        execution = api.exec_create(container, [*_WAIT, *command], stdin=True, tty=tty, environment=dict(variables))
        stream = Stream(api, execution, tty=tty)
    with ExitStack() as stack:
        stack.callback(stream.close)
        if tty:
            stack.enter_context(terminal.lent_terminal(lambda *size: api.exec_resize(execution, *size)))
        with faults():
            stream.connection.sendall(b"\n")
        stack.enter_context(terminal.forwarded_input(stream.connection.sendall, stream.end_input))
        for descriptor, data in _output(stream):
            terminal.write_all(descriptor, data)
    return execution


def _output(stream: Stream) -> Iterator[tuple[int, bytes]]:
    """Apart from the writing, so that a closed pipe of ours is not taken for a lost engine."""
    with faults():
        yield from stream.output()
