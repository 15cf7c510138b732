"""What every format is given: a `Report`, with its cells laid out as a table."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from orchestrator.diagnosis.findings import Finding, compiler_of, names_its_compiler
from orchestrator.errors import InputError
from orchestrator.matrix.messages import quoted, suggestion
from orchestrator.matrix.model import format_axes
from orchestrator.reports import wording
from orchestrator.reports.changes import Comparison
from orchestrator.reports.privacy import Privacy, is_masked
from orchestrator.reports.published import is_head, published_comparison, published_run, without_host_details
from orchestrator.reports.ranges import Ranges
from orchestrator.store.explorations import Scale
from orchestrator.store.records import Outcome, Run, findings_of

_MAX_REVISIONS = 4
_MAX_COLUMNS = 6
_MAX_HEADING_CHARACTERS = 63

Values = tuple[str | None, ...]  # None is the value of an axis that a cell lacks


class Layout:
    """Cells with any number of axes, as rows and columns.

    Unless they are chosen, the columns are the last axis whose values fit across a screen. A chosen axis that no cell
    has is ignored. An axis that varies is never left out, so no two cells share a position.
    """

    def __init__(
        self, cells: Sequence[Outcome], rows: Sequence[str], columns: Sequence[str], scales: Sequence[Scale] = ()
    ) -> None:
        names = dict.fromkeys(name for cell in cells for name in cell.axes)
        # The distinct values of each axis.
        self.values = {name: tuple(dict.fromkeys(cell.axes.get(name) for cell in cells)) for name in names}
        ranks = {(scale.axis, value): rank for scale in scales for rank, value in enumerate(scale.values)}

        def in_order(axes: Sequence[str], keys: Iterable[Values]) -> list[Values]:
            """As the cells have them. Those of `explore` are scattered, so its `scales` decide."""
            return sorted(keys, key=lambda key: [ranks.get(pair, 0) for pair in zip(axes, key, strict=True)])

        rows = [name for name in rows if name in names]
        columns = [name for name in columns if name in names]
        rest = [name for name in names if len(self.values[name]) > 1 and name not in (*rows, *columns)]
        if rows or columns:
            self.column_axes = list(dict.fromkeys(columns or rest))
        else:
            self.column_axes = [name for name in rest if _is_narrow(self.values[name])][-1:] if len(rest) > 1 else []
        self.row_axes = list(dict.fromkeys([*rows, *(name for name in rest if name not in self.column_axes)]))
        self.axes = [*self.row_axes, *self.column_axes]  # the others have one value, which `shared` gives
        self.shared = format_axes({name: str(self.values[name][0]) for name in names if name not in self.axes})

        table: dict[Values, dict[Values, Outcome]] = defaultdict(dict)
        for cell in cells:
            table[tuple(map(cell.axes.get, self.row_axes))][tuple(map(cell.axes.get, self.column_axes))] = cell
        keys = in_order(self.column_axes, dict.fromkeys(tuple(map(cell.axes.get, self.column_axes)) for cell in cells))
        self.headings = [_heading(self.column_axes, key) for key in keys]  # one for each column of results
        self.header = [*self.row_axes, *self.headings]
        # Each row's labels, and its cell in each column, if it has one.
        self.rows = [
            (list(map(wording.shortened, labels)), list(map(table[labels].get, keys)))
            for labels in in_order(self.row_axes, table)
        ]


@dataclass(frozen=True)
class Report:
    """A run, with all that a format needs to show it."""

    run: Run
    results: Path  # the folder that holds the run's logs
    rows: Sequence[str] = ()  # the axes that were chosen for the table's rows
    columns: Sequence[str] = ()
    comparison: Comparison | None = None
    logs_at: str | None = None  # the URL of the logs' folder, where they are published whole
    sources: tuple[str, ...] = ()  # when each run started, where `run` has the cells of several
    differences: tuple[str, ...] = ()  # between those runs, such as their steps
    privacy: Privacy | None = None  # what a public report's texts went through, and its logs must
    written: Mapping[str, Mapping[str, str]] | None = None  # once it is `published`: by cell, the matrix's own values
    shows_host_faults: bool = True  # in the host's own words, and with the log around them

    @cached_property
    def layout(self) -> Layout:
        scales = self.run.exploration.scales if self.run.exploration else ()
        return Layout(self.run.cells, self.rows, self.columns, scales)

    @cached_property
    def ranges(self) -> Ranges:
        return Ranges(self.run)

    @cached_property
    def public(self) -> "Report":
        """A copy with nothing private in it. Every format that is meant for sharing starts from it."""
        if self.privacy:
            return self
        privacy = Privacy.of(self.run)
        masked = replace(self, run=privacy.record(self.run), comparison=privacy.record(self.comparison))
        return replace(masked, rows=self.layout.row_axes, columns=self.layout.column_axes, privacy=privacy)

    @cached_property
    def published(self) -> "Report":
        """A public copy for a table that will be read elsewhere and later, when `main` is another commit."""
        if self.written is not None:
            return self
        report = self.public
        run, comparison = report.run, report.comparison
        written = {cell.id: cell.axes for cell in run.cells}
        comparison = comparison and published_comparison(comparison, run)
        return replace(report, run=published_run(run), comparison=comparison, written=written)

    @cached_property
    def for_visitors(self) -> "Report":
        """A published copy for those who cannot mend its hosts."""
        return replace(self.published, run=without_host_details(self.published.run), shows_host_faults=False)

    @property
    def summary(self) -> str:
        return wording.summary(self.run, *([f"from {len(self.sources)} runs"] if self.sources else []))

    @cached_property
    def explained(self) -> list[tuple[str, Finding]]:
        """Each finding with its sentence. They come from the cells shown, which need not be those of one whole run."""
        if self.differences:  # which could explain a failure as well as any axis
            return []
        if self.ranges.sentences and not self.run.completes:  # they say more, but nothing of what `smoke` has added
            return []
        cells = {cell.id: cell for cell in self.run.cells}
        found = [finding for finding in findings_of(self.run.cells) if finding.when]
        partial = self.run.is_partial
        return [(wording.sentence(finding, cells, is_partial=partial), finding) for finding in found]

    @property
    def findings(self) -> list[str]:
        """The sentences, each once: different errors under one condition read alike."""
        return list(dict.fromkeys(text for text, _ in (*self.ranges.sentences, *self.explained)))

    @cached_property
    def remarks(self) -> dict[str, list[str]]:
        """What a table shows beside each cell's status, by the cell's id."""
        compilers_differ = len({compiler_of(cell.versions) for cell in self.run.cells} - {None}) > 1
        toolkits_differ = len(set(map(wording.unnamed_cuda, self.run.cells)) - {None}) > 1
        warnings_differ = len({cell.warnings for cell in self.run.cells}) > 1
        remarks = {cell.id: [*wording.resolved(cell), *wording.launch_counts(cell)] for cell in self.run.cells}
        for cell in self.run.cells:
            if toolkits_differ and (cuda := wording.unnamed_cuda(cell)):
                remarks[cell.id].append(f"cuda {cuda}")
            if compilers_differ and not names_its_compiler(cell.axes) and (compiler := compiler_of(cell.versions)):
                remarks[cell.id].append(compiler)
            if cell.patches:
                remarks[cell.id].append("patched")
            if cell.emulated:
                remarks[cell.id].append("emulated")
            if warnings_differ and cell.warnings and cell.status != "skip":
                remarks[cell.id].append("warning")
        return remarks

    @property
    def facts(self) -> dict[str, str]:
        """The date, the source and the hardware, which every table states."""
        run = self.run
        named = ((c.commit or "")[:12] or c.release or (c.files and f"files {c.files[:12]}") for c in run.cells)
        revisions = list(dict.fromkeys(filter(None, named)))
        at = ", ".join(revisions) if len(revisions) <= _MAX_REVISIONS else f"{len(revisions)} revisions"
        gpus = dict.fromkeys(f"{c.gpu} (driver {c.versions.get('driver', 'unknown')})" for c in run.cells if c.gpu)
        runtimes = dict.fromkeys(wording.runtime(cell) for cell in run.cells if cell.log)
        facts = {
            "date": wording.moment(run.started),
            "source": (f"{run.source} ({at})" if run.source and at else run.source or at) or "not recorded",
            "hardware": ", ".join([*(gpus or ["no GPU used"]), *filter(None, runtimes)]),
        }
        compilers = {compiler_of(cell.versions) for cell in run.cells} - {None}
        if len(compilers) == 1 and not any(names_its_compiler(cell.axes) for cell in run.cells):
            facts["compiler"] = str(*compilers)  # those that differ are among the `remarks`
        if wording.only_builds(run):
            facts["tested"] = f"{wording.BUILD_ONLY}, with no smoke step"
        if self.sources:
            since = wording.moment(self.sources[0])
            facts["runs"] = f"each cell's newest result, from {len(self.sources)} runs since {since}"
            facts["runs"] += f", whose {' and '.join(self.differences)} differ" if self.differences else ""
        unmerged = {"chosen": "shards that were not merged"} if self.sources and run.shard else {}
        return facts | wording.extent(run) | unmerged

    def command(self, cell: Outcome) -> str:
        """How to run one cell again. A value that means nothing on another machine is not asked for."""
        axes = self.written[cell.id] if self.written else cell.axes
        pairs = [(axis, value) for axis, value in axes.items() if not is_masked(value)]
        pairs = [(axis, value) for axis, value in pairs if axis != "commit" or not is_head(value)]
        chosen = [word for pair in pairs for word in ("--only", "=".join(pair))]
        return shlex.join(["cudamatrix", "run", self.run.file or f"{self.run.matrix}.yaml", *chosen])


def check_axes(run: Run, rows: Sequence[str], columns: Sequence[str]) -> None:
    """Refuses a choice of rows and columns that does not suit a run."""
    names = dict.fromkeys(name for cell in run.cells for name in cell.axes)
    for name in (*rows, *columns):
        if name not in names:
            raise InputError(f"--rows and --columns: unknown axis {quoted(name)}. {suggestion(name, names)}")
    if both := [name for name in rows if name in columns]:
        raise InputError(f"{quoted(both[0])} is in both --rows and --columns. Keep it in one.")


def _is_narrow(values: Values) -> bool:
    return len(values) <= _MAX_COLUMNS and len("".join(map(wording.shortened, values))) <= _MAX_HEADING_CHARACTERS


def _heading(axes: Sequence[str], values: Values) -> str:
    pairs = zip(axes, values, strict=True)
    parts = [f"no {axis}" if value is None else f"{axis} {wording.shortened(value)}" for axis, value in pairs]
    return ", ".join(parts) or "result"
