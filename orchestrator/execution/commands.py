"""Runs the commands of a step, and makes sure that each of them really started."""

import re
import shlex
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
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
    """How they ended, and the last that started.

    They share a shell. If one ends it with success, by `exit 0` or `exec`, the rest get a new one.
    """
    end = time.monotonic() + timeout
    output = _Output(commands, activity)
    with _looking(workspace, variables, timeout, activity):
        while True:
            marks = _Marks(output.write, output.next_command)
            script = "exec 7>&1; " + "".join(_marked(each, marks.word) for each in commands)
            seconds = max(end - time.monotonic(), 0.1)
            ending = workspace.run(script, variables, seconds, replace(activity, write=marks.feed))
            marks.flush()
            if not marks.count and not ending.timed_out:
                raise InfrastructureError(
                    f"The step's shell did not start (exit code {ending.code}).",
                    hint="Keep a step under 100 kB, and leave the work folder and /bin/sh in place for the next step.",
                )
            last, commands = commands[max(marks.count, 1) - 1], commands[marks.count :]
            if not ending.ok:
                output.announce()
            if not (ending.ok and commands):
                return ending, last
            activity.note("a command ended the shell; the rest run in a new one")


def command_id(command: str) -> str:
    """What the network's observer records of a command."""
    return digest(command)[:8]


def _marked(command: str, mark: str) -> str:
    naming = f"{{ export {network.COMMAND}={command_id(command)}; }} 2>/dev/null; "
    return naming + MARKED_COMMAND.format(mark=mark, command=shlex.quote(command))


@contextmanager
def _looking(workspace: Workspace, variables: Mapping[str, str], timeout: float, activity: Activity) -> Iterator[None]:
    """A step that runs out of time can be asked nothing, so it is looked at halfway, and just before the end."""
    look, done, end = network.looking(variables), threading.Event(), time.monotonic() + timeout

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


class _Output:
    """Writes a note between the output of one command and that of the next, so that an error is not taken for its."""

    def __init__(self, commands: Sequence[str], activity: Activity) -> None:
        self._commands, self._activity = commands, activity
        self._always_fails = any(map(_ALWAYS_FAILS.fullmatch, commands))
        self._started = 0
        self._last_byte = b""  # since the last note
        self._is_note_due = False

    def next_command(self) -> None:
        self._started += 1
        command = self._commands[self._started - 1]
        if self._last_byte and not _PASSES_ON.fullmatch(command) and not self._always_fails:
            self._is_note_due = True

    def write(self, chunk: bytes) -> None:
        if chunk:
            self.announce()
            self._last_byte = chunk[-1:]
            self._activity.write(chunk)

    def announce(self) -> None:
        if self._is_note_due:
            self._activity.write(b"" if self._last_byte == b"\n" else b"\n")
            self._activity.note(f"command {self._started} of {len(self._commands)}")
            self._last_byte, self._is_note_due = b"", False


class _Marks:
    """Counts the marks in a stream, and passes on all else."""

    def __init__(self, write: Callable[[bytes], object], at_mark: Callable[[], object]) -> None:
        self.word = uuid.uuid4().hex
        self.count = 0
        self._mark = b"\x1e" + self.word.encode()
        self._write, self._at_mark = write, at_mark
        self._pending = b""

    def feed(self, chunk: bytes) -> None:
        *finished, data = (self._pending + chunk).split(self._mark)
        for output in finished:
            self._write(output)
            self.count += 1
            self._at_mark()
        start = data.rfind(self._mark[:1], -len(self._mark))
        cut = start if start >= 0 and self._mark.startswith(data[start:]) else len(data)
        self._pending = data[cut:]
        self._write(data[:cut])

    def flush(self) -> None:
        self._write(self._pending)
