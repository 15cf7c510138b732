"""A process on the caller's standard streams."""

import fcntl
import os
import select
import struct
import subprocess
import termios
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from orchestrator.runtimes import terminal
from orchestrator.support.processes import as_shell_code

# The first terminal that a session's leader opens becomes the one that controls it.
_ON_TERMINAL = 'exec "$@" 0<>"$0" 1>&0 2>&0'
_READS_AFTER_END = 64  # enough to drain a terminal, yet a background job cannot keep us here


def run_attached(command: Sequence[str], folder: Path, env: Mapping[str, str]) -> int:
    if not terminal.is_terminal():
        with _started(command, folder, env) as process:
            return as_shell_code(process.wait())
    ours, theirs = os.openpty()

    def resize(rows: int, columns: int) -> None:
        fcntl.ioctl(ours, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    with ExitStack() as stack:
        stack.callback(os.close, ours)
        stack.callback(os.close, theirs)
        stack.enter_context(terminal.lent_terminal(resize))
        stack.enter_context(terminal.forwarded_input(partial(terminal.write_all, ours)))
        command = ["/bin/sh", "-c", _ON_TERMINAL, os.ttyname(theirs), *command]
        process = stack.enter_context(_started(command, folder, env))
        while process.poll() is None:
            _show(ours)
        for _ in range(_READS_AFTER_END):
            if not _show(ours):
                break
        return as_shell_code(process.wait())


@contextmanager
def _started(command: Sequence[str], folder: Path, env: Mapping[str, str]) -> Iterator["subprocess.Popen[bytes]"]:
    with subprocess.Popen(command, cwd=folder, env=env, start_new_session=True) as process:
        try:
            yield process
        finally:
            process.kill()


def _show(descriptor: int) -> bool:
    if ready := bool(select.select([descriptor], [], [], 0.1)[0]):
        terminal.write_all(terminal.STDOUT, os.read(descriptor, terminal.CHUNK))
    return ready
