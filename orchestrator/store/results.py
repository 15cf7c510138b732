"""The results folder. Every file in it is written whole or not at all."""

import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime, timezone
from itertools import chain
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from orchestrator import __version__
from orchestrator.errors import InfrastructureError, InputError
from orchestrator.store.records import FORMAT, OUTCOME, RUN, Outcome, Run
from orchestrator.support.disks import disk_full_in, is_out_of_space
from orchestrator.support.files import (
    RESULTS_MARKER,
    as_json,
    read_cached_json,
    remove_tree,
    write_bytes,
    write_durably,
)
from orchestrator.support.text import storable

_ID = r"\d{8}-\d{6}-\w+"
# It names only our own files, so that git still shows any that the project puts beside them.
_GITIGNORE = f"""\
# Made by cudamatrix. Delete this file to commit the results.
/.gitignore
/{RESULTS_MARKER}
/runs/{"[0-9]" * 8}-{"[0-9]" * 6}-*/
/bisects/{"[0-9]" * 8}-{"[0-9]" * 6}-*/
/fixes/{"[0-9]" * 8}-{"[0-9]" * 6}-*/
/reuse/*.json
.*.tmp
"""


class Results:
    """A results folder, and the runs in it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def begin(self, matrix: str, steps: tuple[str, ...], planned: tuple[str, ...], **fields: Any) -> Run:
        """Writes a run's manifest, before any cell starts. `fields` are further ones of the `Run`."""
        run = Run(FORMAT, new_id(), matrix, now(), cudamatrix=__version__, steps=steps, planned=planned, **fields)
        self.create_folder(self._run_folder(run.id) / "logs")
        return self.save(run)

    def create_folder(self, folder: Path) -> None:
        self.require_known_format()
        try:
            if not self.folder.exists():
                write_bytes(self.folder / ".gitignore", _GITIGNORE.encode())
            if read_cached_json(marker := self.folder / RESULTS_MARKER) != {"format": FORMAT}:
                write_durably(marker, as_json({"format": FORMAT}), self.folder)
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                f"{self.folder}: cannot keep results here ({error.strerror}). Name another folder with --results."
            ) from None

    def require_known_format(self) -> None:
        """Refuses a folder of a newer format. One that was copied without its marker is known by its newest records."""
        if read_cached_json(marker := self.folder / RESULTS_MARKER) != {"format": FORMAT}:
            newest = (sorted(self.folder.glob(kind))[-1:] for kind in ("runs/*/run.json", "bisects/*/bisect.json"))
            for path in chain([marker], *newest):
                check_format(path)

    def write(self, path: Path, content: bytes) -> None:
        """Writes the document of a run or a bisect, and syncs it to the disk."""
        with self.translate_full_disk():
            write_durably(path, content, self.folder.parent)

    def disk_full(self) -> InfrastructureError:
        hint = "Free some space, and the same command goes on from the cells that finished."
        return disk_full_in(self.folder.absolute(), hint)

    def log_prefix(self, run: Run) -> str:
        return f"runs/{run.id}/logs/"

    def record(self, run: Run, outcome: Outcome) -> None:
        """Stores one cell's outcome. It is not synced: a cell that a power cut loses is only run again."""
        with self.translate_full_disk():
            write_bytes(self._run_folder(run.id) / "cells" / f"{outcome.id}.json", OUTCOME.dump_json(storable(outcome)))

    def end(self, run: Run, *, finished: bool) -> Run:
        """Gathers the run into its one document."""
        run = self.save(replace(run, finished=now() if finished else None))
        remove_tree(self._run_folder(run.id) / "cells")
        return run

    def save(self, run: Run) -> Run:
        """Writes the run's document, and returns the run as it was stored."""
        try:
            document = RUN.dump_json(run, indent=1)
        except ValueError:  # only then, as a walk through a thousand cells takes a while
            document = RUN.dump_json(run := storable(run), indent=1)
        self.write(self._run_folder(run.id) / "run.json", document + b"\n")
        return run

    def run_ids(self) -> list[str]:
        """The stored runs, oldest first."""
        self.require_known_format()
        return sorted(path.parent.name for path in self.folder.glob("runs/*/run.json") if _is_a_run(path))

    def recent_runs(self, count: int) -> Iterator[Run]:
        """The newest runs, newest first, for use as leads. A damaged one is passed over."""
        for run_id in reversed(self.run_ids()[-count:]):
            with suppress(InputError):
                yield self.load(run_id)

    def load(self, run_id: str) -> Run:
        """A stored run, with every outcome that arrived even if its process was killed."""
        return self.load_file(self._run_folder(run_id) / "run.json")

    @staticmethod
    def load_file(path: Path) -> Run:
        """Reads a run. Single outcomes are read first, as a run that ends meanwhile moves them into its document."""
        check_format(path)
        outcomes = {}
        with suppress(OSError):
            for single in path.parent.glob("cells/*.json"):
                with suppress(ValidationError):
                    outcomes[single.stem] = OUTCOME.validate_json(single.read_bytes())
        try:
            run = RUN.validate_json(path.read_bytes())
        except (OSError, ValidationError):
            raise InputError(f"{path}: this is not a stored run, or it is damaged. Run the matrix again.") from None
        outcomes |= {outcome.id: outcome for outcome in run.cells}
        return replace(run, cells=tuple(outcomes[cell_id] for cell_id in run.planned if cell_id in outcomes))

    def set_aside(self, outcome: Outcome) -> Outcome:
        """Keeps the log of an attempt from being replaced by that of the next."""
        name = outcome.log and f"{outcome.log.removesuffix('.log')}.attempt-{uuid.uuid4().hex[:6]}.log"
        with suppress(OSError):
            os.replace(self.folder / str(outcome.log), self.folder / str(name))
            return replace(outcome, log=name)
        return outcome

    @contextmanager
    def translate_full_disk(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if is_out_of_space(error):
                raise self.disk_full() from None
            raise

    def _run_folder(self, run_id: str) -> Path:
        return self.folder / "runs" / run_id


def _is_a_run(path: Path) -> bool:
    """Whether it is one of ours, even if damaged or renamed. A project may keep its own runs in the same folder."""
    if re.fullmatch(_ID, path.parent.name):
        return True
    document = read_cached_json(path)
    return isinstance(document, dict) and {"format", "matrix"} <= document.keys()


def check_format(path: Path) -> None:
    document = read_cached_json(path)
    found = document.get("format") if isinstance(document, dict) else None
    if isinstance(found, int) and found > FORMAT:
        raise InputError(
            f"{path}: these results are in format {found}, and this release reads up to {FORMAT}. "
            "Upgrade cudamatrix, or name another folder with --results."
        )


def new_id() -> str:
    """An id for a run or a bisect. Ids sort by time."""
    moment = datetime.now(timezone.utc)
    return f"{moment:%Y%m%d-%H%M%S}-{moment.microsecond // 1000:03}{uuid.uuid4().hex[:3]}"


def now() -> str:
    return f"{datetime.now(timezone.utc):%Y-%m-%dT%H:%M:%SZ}"
