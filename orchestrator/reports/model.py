"""What every format is given: a `Report`, with its cells laid out as a table."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from orchestrator.diagnosis.findings import Finding, compiler_of, names_its_compiler
from orchestrator.errors import InputError
from orchestrator.matrix.messages import quoted, suggestion
from orchestrator.matrix.model import format_axes
from orchestrator.reports import wording
from orchestrator.reports.changes import Comparison
from orchestrator.reports.privacy import Privacy
from orchestrator.store.records import Outcome, Run, findings_of

_MAX_REVISIONS = 4
_MAX_COLUMNS = 6
_MAX_HEADING_CHARACTERS = 63

Values = tuple[str | None, ...]  # None is the value of an axis that a cell lacks


@dataclass(frozen=True)
class Layout:
    """Cells with any number of axes, as rows and columns."""

    values: dict[str, Values]  # the distinct values of each axis
    row_axes: tuple[str, ...]
    column_axes: tuple[str, ...]
    headings: list[str]  # one for each column of results
    rows: list[tuple[list[str], list[Outcome | None]]]  # each row's labels, and its cell in each column

    @classmethod
    def of(cls, cells: Sequence[Outcome], rows: Sequence[str] = (), columns: Sequence[str] = ()) -> "Layout":
        """Lays cells out. Unless they are chosen, the columns are the last axis whose values fit across a screen.

        An axis that varies is never left out, so no two cells share a position.
        """
        names = dict.fromkeys(name for cell in cells for name in cell.axes)
        values = {name: tuple(dict.fromkeys(cell.axes.get(name) for cell in cells)) for name in names}
        for name in (*rows, *columns):
            if name not in names:
                raise InputError(f"--rows and --columns: unknown axis {quoted(name)}. {suggestion(name, names)}")
        if both := [name for name in rows if name in columns]:
            raise InputError(f"{quoted(both[0])} is in both --rows and --columns. Keep it in one.")
        rest = [name for name in names if len(values[name]) > 1 and name not in (*rows, *columns)]
        if rows or columns:
            across = tuple(dict.fromkeys(columns or rest))
        else:
            across = tuple(name for name in rest if _is_narrow(values[name]))[-1:] if len(rest) > 1 else ()
        down = tuple(dict.fromkeys([*rows, *(name for name in rest if name not in across)]))
        table: dict[Values, dict[Values, Outcome]] = {}
        for cell in cells:
            table.setdefault(tuple(map(cell.axes.get, down)), {})[tuple(map(cell.axes.get, across))] = cell
        keys = dict.fromkeys(tuple(map(cell.axes.get, across)) for cell in cells)
        body = [(list(map(wording.shortened, labels)), list(map(row.get, keys))) for labels, row in table.items()]
        return cls(values, down, across, [_heading(across, key) for key in keys], body)

    @property
    def header(self) -> list[str]:
        return [*self.row_axes, *self.headings]


@dataclass(frozen=True)
class Report:
    """A run, with all that a format needs to show it."""

    run: Run
    results: Path  # the folder that holds the run's logs
    layout: Layout
    comparison: Comparison | None = None
    logs_at: str | None = None  # the URL of the logs' folder, where they are published whole
    sources: tuple[str, ...] = ()  # when each run started, where `run` has the cells of several
    privacy: Privacy | None = None  # what a public report's texts went through, and its logs must

    @classmethod
    def of(cls, run: Run, results: Path, rows: Sequence[str] = (), columns: Sequence[str] = ()) -> "Report":
        return cls(run, results, Layout.of(run.cells, rows, columns))

    @cached_property
    def public(self) -> "Report":
        """A copy with nothing private in it. Every format that is meant for sharing starts from it."""
        if self.privacy:
            return self
        privacy = Privacy.of(self.run)
        run = privacy.record(self.run)
        layout = Layout.of(run.cells, self.layout.row_axes, self.layout.column_axes)
        return replace(self, run=run, layout=layout, comparison=privacy.record(self.comparison), privacy=privacy)

    @property
    def summary(self) -> str:
        return wording.summary(self.run, *([f"from {len(self.sources)} runs"] if self.sources else []))

    @cached_property
    def explained(self) -> list[tuple[str, Finding]]:
        """Each finding with its sentence. They come from the cells shown, which need not be those of one whole run."""
        cells = {cell.id: cell for cell in self.run.cells}
        found = [finding for finding in findings_of(self.run.cells) if finding.when]
        partial = wording.is_partial(self.run)
        return [(wording.sentence(finding, cells, is_partial=partial), finding) for finding in found]

    @property
    def findings(self) -> list[str]:
        """The sentences, each once: different errors under one condition read alike."""
        return list(dict.fromkeys(text for text, _ in self.explained))

    def remarks(self, cell: Outcome) -> list[str]:
        """What a table shows beside a cell's status."""
        remarks = wording.launches(cell).split(", ")
        if self._compilers_differ and not names_its_compiler(cell.axes):
            remarks.append(compiler_of(cell.versions) or "")
        if self._warnings_differ and cell.warnings and cell.status != "skip":
            remarks.append("warning")
        return list(filter(None, remarks))

    @cached_property
    def _compilers_differ(self) -> bool:
        return len({compiler_of(cell.versions) for cell in self.run.cells} - {None}) > 1

    @cached_property
    def _warnings_differ(self) -> bool:
        return len({cell.warnings for cell in self.run.cells}) > 1

    @property
    def shared(self) -> str:
        """The axes that have one value."""
        shown = (*self.layout.row_axes, *self.layout.column_axes)
        return format_axes({axis: str(each[0]) for axis, each in self.layout.values.items() if axis not in shown})

    @property
    def facts(self) -> dict[str, str]:
        """The date, the source and the hardware, which every table states."""
        run = self.run
        revisions = list(dict.fromkeys(filter(None, ((c.commit or "")[:12] or c.release for c in run.cells))))
        at = ", ".join(revisions) if len(revisions) <= _MAX_REVISIONS else f"{len(revisions)} revisions"
        at = at or next((f"files {cell.files[:12]}" for cell in run.cells if cell.files), "")
        gpus = dict.fromkeys(f"{c.gpu} (driver {c.versions.get('driver', 'unknown')})" for c in run.cells if c.gpu)
        runtimes = dict.fromkeys(wording.runtime(cell) for cell in run.cells if cell.log)
        facts = {
            "date": wording.moment(run.started),
            "source": (f"{run.source} ({at})" if run.source and at else run.source or at) or "not recorded",
            "hardware": ", ".join([*(gpus or ["no GPU used"]), *filter(None, runtimes)]),
        }
        if wording.only_builds(run):
            facts["tested"] = f"{wording.BUILD_ONLY}, with no smoke step"
        if self.sources:
            since = wording.moment(self.sources[0])
            facts["runs"] = f"each cell's newest result, from {len(self.sources)} runs since {since}"
        if run.only:
            facts["chosen"] = "only " + " ".join(run.only)
        if not run.finished:
            facts["unfinished"] = f"{len(run.cells)} of {len(run.planned)} cells"
        return facts

    def command(self, cell: Outcome) -> str:
        """How to run one cell again."""
        chosen = [word for pair in cell.axes.items() for word in ("--only", "=".join(pair))]
        return shlex.join(["cudamatrix", "run", self.run.file or f"{self.run.matrix}.yaml", *chosen])


def _is_narrow(values: Values) -> bool:
    return len(values) <= _MAX_COLUMNS and len("".join(map(wording.shortened, values))) <= _MAX_HEADING_CHARACTERS


def _heading(axes: Sequence[str], values: Values) -> str:
    pairs = zip(axes, values, strict=True)
    parts = [f"no {axis}" if value is None else f"{axis} {wording.shortened(value)}" for axis, value in pairs]
    return ", ".join(parts) or "result"
