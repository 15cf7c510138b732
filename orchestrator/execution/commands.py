"""Runs the commands of a step, and makes sure that each of them really started."""

import re
import shlex
import threading
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from orchestrator.errors import CudamatrixError, InfrastructureError
from orchestrator.observers import network
from orchestrator.runtimes.base import Workspace
from orchestrator.support.activity import Activity
from orchestrator.support.hashing import digest
from orchestrator.support.processes import Exit

# `eval` makes a command's own status count, which `set -e` ignores for `a && b` and `! a`.
# The marks have a descriptor that no command sees, so that no redirection loses them.
MARKED_COMMAND = (
    "{{ printf '\\036{mark}' >&7; }} 2>/dev/null; eval {command} 7>&-; "
    '{{ cudamatrix_status=$?; [ "$cudamatrix_status" = 0 ] || exit "$cudamatrix_status"; }} 2>/dev/null\n'
)

# Such a command only passes on the failure of those before it, so their output is its own.
_PASSES_ON = re.compile(r"\s*(?:(?:exit|wait)\b.*|(?:test|\[+) +(?:-[zn] +)?\"?\$[a-z{]\w*\}?\"?(?: .*)?)\s*")
# A step with such a command always fails, and all that it prints is the reason.
_ALWAYS_FAILS = re.compile(r"\s*(?:false|exit [1-9]\d*)\s*")
_LAST_SECONDS, _BETWEEN_LOOKS = 2.0, 0.3


def run_commands(
    workspace: Workspace, commands: Sequence[str], variables: Mapping[str, str], timeout: float, activity: Activity
) -> tuple[Exit, str]:
    """Runs the commands, and returns how they ended and the last that started.

    They share a shell. If one ends it with success, by `exit 0` or `exec`, the rest get a new one.
    """
    end = time.monotonic() + timeout
    output = _MarkedOutput(commands, activity)
    with _watching_connections(workspace, variables, timeout, activity):
        while True:
            first = output.started
            script = "exec 7>&1; " + "".join(_marked(each, output.word) for each in commands[first:])
            seconds = max(end - time.monotonic(), 0.1)
            ending = workspace.run(script, variables, seconds, replace(activity, write=output.feed))
            output.flush()
            if output.started == first and not ending.timed_out:
                raise InfrastructureError(
                    f"The step's shell did not start (exit code {ending.code}).",
                    hint="Keep a step under 100 kB, and leave the work folder and /bin/sh in place for the next step.",
                )
            if not ending.ok:
                output.note_command()
            if not ending.ok or output.started == len(commands):
                return ending, commands[max(output.started - 1, first)]
            activity.note("a command ended the shell; the rest run in a new one")


def command_id(command: str) -> str:
    """What the network's observer records of a command."""
    return digest(command)[:8]


def _marked(command: str, mark: str) -> str:
    naming = f"{{ export {network.COMMAND}={command_id(command)}; }} 2>/dev/null; "
    return naming + MARKED_COMMAND.format(mark=mark, command=shlex.quote(command))


@contextmanager
def _watching_connections(
    workspace: Workspace, variables: Mapping[str, str], timeout: float, activity: Activity
) -> Iterator[None]:
    """Notes what the step waits for, halfway and just before the timeout. After that, it can be asked nothing."""
    look = network.looking(variables)
    done = threading.Event()
    end = time.monotonic() + timeout

    def watch() -> None:
        pause = timeout / 2
        with suppress(CudamatrixError, OSError):  # the step may be ended meanwhile
            while look and not done.wait(min(pause, threading.TIMEOUT_MAX)):
                workspace.run(*look, timeout + 300, Activity(cancellation=activity.cancellation))
                left = end - time.monotonic()
                if left < 2 * _BETWEEN_LOOKS:  # a look at processes that are being killed would find none waiting
                    return
                pause = max(left - _LAST_SECONDS, _BETWEEN_LOOKS)

    watcher = threading.Thread(target=watch, name="step watcher", daemon=True)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()


class _MarkedOutput:
    """Passes on a step's output, less the mark that each command prints as it starts.

    It writes a note between the output of one command and that of the next, so that an error is not taken for its.
    """

    def __init__(self, commands: Sequence[str], activity: Activity) -> None:
        self.word = uuid.uuid4().hex
        self.started = 0  # how many commands have
        self._mark = b"\x1e" + self.word.encode()
        self._commands, self._activity = commands, activity
        self._always_fails = any(map(_ALWAYS_FAILS.fullmatch, commands))
        self._pending = b""  # what may be the start of a mark
        self._last_byte = b""  # since the last note
        self._is_note_due = False

    def feed(self, chunk: bytes) -> None:
        *finished, data = (self._pending + chunk).split(self._mark)
        for output in finished:
            self._write(output)
            if self._last_byte and not _PASSES_ON.fullmatch(self._commands[self.started]) and not self._always_fails:
                self._is_note_due = True
            self.started += 1
        start = data.rfind(self._mark[:1], -len(self._mark))
        cut = start if start >= 0 and self._mark.startswith(data[start:]) else len(data)
        self._pending = data[cut:]
        self._write(data[:cut])

    def flush(self) -> None:
        self._write(self._pending)
        self._pending = b""

    def note_command(self) -> None:
        if self._is_note_due:
            self._activity.write(b"" if self._last_byte == b"\n" else b"\n")
            self._activity.note(f"command {self.started} of {len(self._commands)}")
            self._last_byte, self._is_note_due = b"", False

    def _write(self, chunk: bytes) -> None:
        if chunk:
            self.note_command()
            self._last_byte = chunk[-1:]
            self._activity.write(chunk)
