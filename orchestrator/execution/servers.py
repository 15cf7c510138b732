"""Decides whether a server is why a step failed, from the connections that were seen."""

import re
from dataclasses import replace

from orchestrator.diagnosis.clues import explains
from orchestrator.diagnosis.model import Diagnosis, Reading
from orchestrator.diagnosis.rules import rulebook
from orchestrator.errors import Category
from orchestrator.execution.commands import command_id
from orchestrator.execution.judgement import CRASHES, stated
from orchestrator.observers.network import NetworkUse, Trouble
from orchestrator.support.processes import Exit

_HINT = "Check that the server is up, and the host's network, proxy, certificates and credentials. Then run again."
_NEVER_FROM_A_DOWNLOAD = (Category.KERNEL_ERROR, Category.UNSUPPORTED_ARCH, Category.UNSUPPORTED_COMPILER)
_LACKS_A_FILE = re.compile(
    r"No such file|file not found|does not exist|cannot (?:open|find)|not in gzip|does not look like|unexpected e[no]"
    r"|checksum|zip ?file|not recoverable|No module named|No rule to make",
    re.I,
)


def failed_server(network: NetworkUse | None, command: str, ending: Exit, reading: Reading) -> Diagnosis | None:
    """The trouble with a server, if there was some and it can explain all that failed."""
    if not network or not explains(Category.NETWORK, reading.proofs):
        return None
    failure = reading.failure
    is_crash = ending.code in CRASHES and not reading.proofs
    if is_crash or failure.category in _NEVER_FROM_A_DOWNLOAD:
        return None
    # A command that succeeded has dealt with its trouble, unless a file is then missing.
    troubles = network.troubles if _LACKS_A_FILE.search(failure.line) else _of_command(network, command)
    if troubles:
        trouble = troubles[-1]
        line = f"The step could not use {trouble.server}: {trouble.reason}."
        return replace(stated(Category.NETWORK, line, _HINT), transient=trouble.transient)
    # Under TLS, only the client sees what the server answers.
    if network.servers and rulebook().is_transient(failure.line) and "Assert" not in failure.line:
        return replace(failure, category=Category.NETWORK, hint=_HINT, transient=True)
    return None


def awaited_server(network: NetworkUse | None, command: str) -> Diagnosis | None:
    """The server that a step was waiting for, or still trying, when it ran out of time."""
    if not network:
        return None
    servers = [*network.waiting, *(each.server for each in _of_command(network, command) if each.is_late)]
    if not servers:
        return None
    line = f"The step ran out of time while it waited for {servers[0]}."
    return stated(Category.TIMEOUT, line, f"{_HINT} If it is only slow, raise `timeout`.")


def _of_command(network: NetworkUse, command: str) -> tuple[Trouble, ...]:
    return tuple(each for each in network.troubles if each.command in ("", command_id(command)))
