"""Gathers the evidence about a failed step, and turns it into a verdict.

The host is at fault where the disk, the kill count, the driver or a server says so too, or where nothing else
explains the exit.
"""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

from orchestrator.catalog.model import Catalog
from orchestrator.diagnosis.clues import explains, is_from_toolchain
from orchestrator.diagnosis.model import Diagnosis, Reading
from orchestrator.diagnosis.rules import rulebook
from orchestrator.diagnosis.signatures import of_message
from orchestrator.errors import Category
from orchestrator.execution.commands import command_id
from orchestrator.execution.host_checks import Host
from orchestrator.execution.missing_files import with_omissions
from orchestrator.execution.missing_tools import build_scripts, missing_secret, missing_tool
from orchestrator.execution.preparation import Prepared
from orchestrator.execution.verdict import (
    CRASHES,
    OLD_DRIVER,
    Verdict,
    closed_pipe,
    is_routine,
    judge,
    make_diagnosis,
    on_a_full_disk,
)
from orchestrator.matrix.model import Matrix
from orchestrator.observers.network import NetworkFailure, NetworkUse
from orchestrator.runtimes.base import Workspace
from orchestrator.store.log_search import WENT_PAST, failure_title
from orchestrator.store.logs import CellLog, LogPosition
from orchestrator.support.activity import Activity
from orchestrator.support.hashing import digest
from orchestrator.support.processes import Exit

# MERGED Decides whether a server is why a step failed, from the connections that were seen.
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
        return replace(make_diagnosis(Category.NETWORK, line, _HINT), transient=trouble.transient)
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
    return make_diagnosis(Category.TIMEOUT, line, f"{_HINT} If it is only slow, raise `timeout`.")


def _of_command(network: NetworkUse, command: str) -> tuple[NetworkFailure, ...]:
    return tuple(each for each in network.troubles if each.command in ("", command_id(command)))


_ONE_ALLOCATION = re.compile(r"(?!.*(?i:cuda|gpu|thrust|rmm|out.of.memory)).*(?:bad_alloc|(?<!\w)MemoryError$)")
_NO_CAUSE_OF_A_CRASH = (Category.DISK_FULL, Category.NETWORK, Category.DEPENDENCY)
_SETS_A_LIMIT = re.compile(r"ulimit|prlimit|setrlimit")
_TOO_LARGE = (
    "No limit is set and nothing was killed, so one request was for more than all the host's memory. "
    "Look for a size that overflowed, or was never set."
)


@dataclass(frozen=True)
class FailedStep:
    """One run of a step that did not succeed."""

    name: str
    command: str  # the last that started
    ending: Exit
    start: LogPosition  # of the step's output in the log
    workspace: Workspace
    network: NetworkUse | None  # None where it could not be observed


def blame(
    step: FailedStep,
    matrix: Matrix,
    prepared: Prepared,
    catalog: Catalog,
    unset_secrets: Sequence[str],
    log: CellLog,
    activity: Activity,
) -> Verdict:
    """Judges a failed step, and ends its section of the log. `unset_secrets` are declared, but absent or empty."""
    ending = step.ending
    reading = log.read(step.start)
    if is_routine(step.name, reading.cause):
        reading = log.read(step.start, ignoring={of_message(reading.cause.line)})
    host = Host(step.workspace, prepared.variables, activity)
    verdict = _Inquiry(step, reading, host, matrix, prepared, catalog, unset_secrets).verdict()
    verdict = with_omissions(verdict, prepared.snapshots, log.path, step.start)
    if (cause := verdict.diagnosis) and not cause.errors:  # so little is known that all of it must tell it apart
        signature = digest(cause.signature, step.command, None if ending.timed_out else ending.code)[:16]
        verdict = replace(verdict, diagnosis=replace(cause, signature=signature))
    if not ending.timed_out and (since := _first_line_that_counts(step, reading, prepared)):
        activity.note(WENT_PAST.format(since))
    log.section(failure_title(step.name, None if ending.timed_out else ending.code))
    return verdict


def _first_line_that_counts(step: FailedStep, reading: Reading, prepared: Prepared) -> int | None:
    """Where the output cannot tell whether a file was only a probe, the command that compiles it can."""
    if doubt := reading.doubt:
        name = rf"(?<![\w-]){re.escape(posixpath.basename(doubt.source))}\b"
        tolerates = re.compile(rf"(?:\bif |\$\(shell )[^;\n]*{name}|{name}[^;\n]*\|\|(?!.*\b(?:exit|false)\b)")
        if any(map(tolerates.search, chain([step.command], build_scripts(prepared.archives)))):
            return doubt.since
    return reading.since


@dataclass(frozen=True)
class _Inquiry:
    """Holds what a step printed against what its host shows."""

    step: FailedStep
    reading: Reading
    host: Host
    matrix: Matrix
    prepared: Prepared
    catalog: Catalog
    unset_secrets: Sequence[str]

    def verdict(self) -> Verdict:
        step, matrix = self.step, self.matrix
        if step.ending.timed_out:
            waited = awaited_server(step.network, step.command)
            return self._no_verdict(waited) if waited else self._judged(self.reading.cause)
        verdict = self._judged(self._confirmed_fault() or self._cause_in_words())
        cause = verdict.diagnosis
        if verdict.status == "fail":
            if self.host.has_no_room():
                return on_a_full_disk(step.name)
            lack = (
                missing_tool(
                    self.reading, step.command, step.ending, self.host, self.prepared.archives, matrix.commands
                )
                or self._missing_secret()
                or failed_server(step.network, step.command, step.ending, self.reading)
                or closed_pipe(step.command, step.ending, self.reading)
            )
        elif cause and cause.category in (Category.NETWORK, Category.DEPENDENCY) and not cause.transient:
            lack = self._missing_secret()
        else:
            lack = None
        return self._no_verdict(lack) if lack else verdict

    def _judged(self, cause: Diagnosis) -> Verdict:
        step = self.step
        return judge(step.name, step.ending, cause, self.prepared.environment.recipe, self.matrix.timeout)

    def _no_verdict(self, cause: Diagnosis) -> Verdict:
        return Verdict("error", self.step.name, replace(cause, infrastructure=True))

    def _missing_secret(self) -> Diagnosis | None:
        return missing_secret(self.reading, self.step.command, self.unset_secrets, self.prepared.archives)

    def _confirmed_fault(self) -> Diagnosis | None:
        """A fault that the log names anywhere, and that the host shows too."""
        named, host, prepared = self.reading.complaints, self.host, self.prepared
        if (full := named.get(Category.DISK_FULL)) and host.has_little_room():
            return full
        # A compile error is the same on any GPU.
        if self.step.name != "smoke" or "" in self.reading.proofs:
            return None
        if (lack := named.get(Category.OUT_OF_MEMORY)) and host.has_full_gpu():
            return lack
        if (old := named.get(Category.DRIVER)) and OLD_DRIVER.search(old.line):
            driver, catalog = prepared.choice.gpus[0].driver, self.catalog
            if host.has_old_driver(driver, prepared.job.toolkits, catalog, for_ptx="toolchain" in old.line):
                return old
        return None

    def _cause_in_words(self) -> Diagnosis:
        """The host is blamed on words alone only if nothing else explains the exit."""
        reading, ending, network = self.reading, self.step.ending, self.step.network
        cause = reading.cause
        if not cause.infrastructure or ending.out_of_memory:
            return cause
        is_download = cause.category in (Category.NETWORK, Category.DEPENDENCY)
        used_no_server = is_download and network is not None and not network
        if reading.proofs and (used_no_server or not explains(cause.category, reading.proofs)):
            return reading.failure
        # A program may abort for an exception, or a refusal of CUDA's, but not for a line that it printed.
        has_crashed = ending.code in CRASHES
        if (
            cause.line.endswith("Killed")
            and not is_from_toolchain(cause.line)
            and (reading.is_explained or has_crashed)
        ):
            return reading.failure
        if has_crashed and cause.category in _NO_CAUSE_OF_A_CRASH and not cause.line.startswith("what()"):
            return reading.failure
        if _ONE_ALLOCATION.match(cause.line) and not self._is_memory_limited():
            return replace(cause, category=Category.UNKNOWN, infrastructure=False, hint=_TOO_LARGE)
        return cause

    def _is_memory_limited(self) -> bool:
        return any(map(_SETS_A_LIMIT.search, self.matrix.commands)) or self.host.limits_allocations()
