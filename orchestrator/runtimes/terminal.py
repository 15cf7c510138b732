"""Joins the caller's standard streams to a shell in a cell."""

import fcntl
import os
import select
import signal
import struct
import subprocess
import termios
import threading
import tty
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

from orchestrator.support.processes import as_shell_code

STDIN, STDOUT, STDERR = 0, 1, 2
CHUNK = 1 << 16

_POLL_SECONDS = 0.1
# The first terminal that a session's leader opens becomes the one that controls it.
_ON_TERMINAL = 'exec "$@" 0<>"$0" 1>&0 2>&0'
_READS_AFTER_END = 64  # enough to drain a terminal, yet a background job cannot keep us here


def is_terminal() -> bool:
    return os.isatty(STDIN) and os.isatty(STDOUT)


def write_all(descriptor: int, data: bytes) -> None:
    while data:
        data = data[os.write(descriptor, data) :]


@contextmanager
def raw_terminal(resize: Callable[[int, int], object]) -> Iterator[None]:
    """Let keys arrive as they are, Ctrl-C too. `resize` gets the rows and columns, now and at each change."""

    def tell_size(*_: object) -> None:
        with suppress(Exception):  # the shell may have just ended
            columns, rows = os.get_terminal_size(STDOUT)
            resize(rows, columns)

    modes = termios.tcgetattr(STDIN)
    tell_size()
    handler = signal.signal(signal.SIGWINCH, tell_size)
    try:
        tty.setraw(STDIN, termios.TCSADRAIN)  # the default would drop what was typed ahead
        yield
    finally:
        signal.signal(signal.SIGWINCH, handler)
        with suppress(termios.error):  # the window may have been closed
            termios.tcsetattr(STDIN, termios.TCSADRAIN, modes)


@contextmanager
def forwarded_input(send: Callable[[bytes], object], at_end: Callable[[], object] = lambda: None) -> Iterator[None]:
    """Forward standard input, in a thread, as a shell whose output nobody reads stops taking input."""
    done = threading.Event()

    def forward() -> None:
        with suppress(OSError):
            while not done.is_set():
                if select.select([STDIN], [], [], _POLL_SECONDS)[0] and not done.is_set():
                    if not (chunk := os.read(STDIN, CHUNK)):
                        break
                    send(chunk)
        with suppress(OSError):
            at_end()

    thread = threading.Thread(target=forward, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join(2 * _POLL_SECONDS)


def run_attached(command: Sequence[str], folder: Path, env: Mapping[str, str]) -> int:
    """Run a process of this machine on the caller's standard streams, and return its exit code."""
    if not is_terminal():
        ended = subprocess.run(command, cwd=folder, env=env, start_new_session=True, check=False)
        return as_shell_code(ended.returncode)
    ours, theirs = os.openpty()

    def resize(rows: int, columns: int) -> None:
        fcntl.ioctl(ours, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    with ExitStack() as stack:
        stack.callback(os.close, ours)
        stack.callback(os.close, theirs)
        stack.enter_context(raw_terminal(resize))
        stack.enter_context(forwarded_input(partial(write_all, ours)))
        command = ["/bin/sh", "-c", _ON_TERMINAL, os.ttyname(theirs), *command]
        process = stack.enter_context(subprocess.Popen(command, cwd=folder, env=env, start_new_session=True))
        stack.callback(process.kill)
        while process.poll() is None:
            _show(ours)
        for _ in range(_READS_AFTER_END):
            if not _show(ours):
                break
        return as_shell_code(process.wait())


def _show(descriptor: int) -> bool:
    """Copy what is ready to standard output, and return whether there was any."""
    ready = bool(select.select([descriptor], [], [], _POLL_SECONDS)[0])
    if ready:
        write_all(STDOUT, os.read(descriptor, CHUNK))
    return ready
