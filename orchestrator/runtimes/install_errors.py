"""Turns the output of a failed installation into an error that says whether trying again can help."""

import io
from collections.abc import Callable
from dataclasses import replace

from orchestrator.diagnosis.reader import diagnose
from orchestrator.errors import Category, InfrastructureError
from orchestrator.support.activity import Activity
from orchestrator.support.processes import Exit

_KEPT_BYTES = 4 << 20


def fault_from(output: bytes, default: Category = Category.UNKNOWN, hint: str = "") -> InfrastructureError:
    cause = diagnose(io.BytesIO(output))
    known = cause.category is not Category.UNKNOWN
    return InfrastructureError(
        cause.line or "The command failed and printed nothing.",
        cause.category if known else default,
        hint=cause.hint if known else hint,
        transient=cause.transient,
    )


def must_succeed(command: Callable[[Activity], Exit], activity: Activity) -> None:
    """Run an installer, showing its last line as progress."""
    tail = bytearray()

    def write(chunk: bytes) -> None:
        activity.write(chunk)
        tail.extend(chunk)
        del tail[:-_KEPT_BYTES]
        if lines := chunk.strip().splitlines():
            activity.progress(lines[-1].decode(errors="replace").strip())

    ending = command(replace(activity, write=write))
    if ending.timed_out:
        raise InfrastructureError("Installing the environment ran out of time.", Category.TIMEOUT)
    if ending.out_of_memory:
        raise InfrastructureError("Installing the environment ran out of memory.", Category.OUT_OF_MEMORY)
    if not ending.ok:
        raise fault_from(bytes(tail) or f"The command exited with {ending.code}.".encode())
