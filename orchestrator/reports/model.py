"""What every format of report is made from."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from orchestrator.diagnosis.findings import Finding, compiler_of, find, names_its_compiler, observe
from orchestrator.matrix.model import format_axes
from orchestrator.reports.changes import Comparison
from orchestrator.reports.pivot import Pivot, pivot
from orchestrator.reports.privacy import Privacy
from orchestrator.reports.wording import BUILD_ONLY, is_partial, launches, only_builds, sentence, summary
from orchestrator.store.records import Outcome, Run

_MOST_REVISIONS = 4


@dataclass(frozen=True)
class Report:
    """`results` holds the run's logs. `logs_at` is the URL of their folder, where they are published whole."""

    run: Run
    results: Path
    layout: Pivot
    comparison: Comparison | None = None
    logs_at: str | None = None
    sources: tuple[str, ...] = ()  # when each run started, where `run` has the cells of several
    privacy: Privacy | None = None  # what a public report's texts went through, and its logs must

    @classmethod
    def of(cls, run: Run, results: Path, rows: Sequence[str] = (), columns: Sequence[str] = ()) -> "Report":
        return cls(run, results, pivot(run.cells, rows, columns))

    @cached_property
    def public(self) -> "Report":
        """The same for strangers. Every format that is meant for sharing starts from it."""
        if self.privacy:
            return self
        privacy = Privacy.of(self.run)
        run = privacy.record(self.run)
        layout = pivot(run.cells, self.layout.row_axes, self.layout.column_axes)
        return replace(self, run=run, layout=layout, comparison=privacy.record(self.comparison), privacy=privacy)

    @property
    def summary(self) -> str:
        return summary(self.run, *([f"from {len(self.sources)} runs"] if self.sources else []))

    @cached_property
    def explained(self) -> list[tuple[str, Finding]]:
        """Each finding with its sentence. They come from the cells shown, which need not be those of one whole run."""
        cells = {cell.id: cell for cell in self.run.cells}
        found = [finding for finding in find(observe(self.run.cells)) if finding.when]
        return [(sentence(finding, cells, is_partial=is_partial(self.run)), finding) for finding in found]

    @property
    def findings(self) -> list[str]:
        """Different errors under one condition read alike, and are said once."""
        return list(dict.fromkeys(text for text, _ in self.explained))

    def remarks(self, cell: Outcome) -> list[str]:
        """What a table shows beside a cell's status."""
        is_chosen = self._compilers_differ and not names_its_compiler(cell.axes)
        is_warned = self._warnings_differ and cell.warnings and cell.status != "skip"
        remarks = [*launches(cell).split(", "), compiler_of(cell) if is_chosen else "", "warning" if is_warned else ""]
        return [remark for remark in remarks if remark]

    @cached_property
    def _compilers_differ(self) -> bool:
        return len(set(map(compiler_of, self.run.cells)) - {None}) > 1

    @cached_property
    def _warnings_differ(self) -> bool:
        return len({cell.warnings for cell in self.run.cells}) > 1

    @property
    def shared(self) -> str:
        """The axes that have one value."""
        return format_axes(self.layout.shared)

    @property
    def facts(self) -> dict[str, str]:
        """The date, the source and the hardware, which every table states."""
        run = self.run
        revisions = list(dict.fromkeys(filter(None, ((c.commit or "")[:12] or c.release for c in run.cells))))
        at = ", ".join(revisions) if len(revisions) <= _MOST_REVISIONS else f"{len(revisions)} revisions"
        at = at or next((f"files {cell.files[:12]}" for cell in run.cells if cell.files), "")
        gpus = dict.fromkeys(f"{c.gpu} (driver {c.versions.get('driver', 'unknown')})" for c in run.cells if c.gpu)
        places = dict.fromkeys(" ".join(filter(None, (c.machine, c.runtime))) for c in run.cells if c.log)
        facts = {
            "date": _moment(run.started),
            "source": (f"{run.source} ({at})" if run.source and at else run.source or at) or "not recorded",
            "hardware": ", ".join([*(gpus or ["no GPU used"]), *filter(None, places)]),
        }
        if only_builds(run):
            facts["tested"] = f"{BUILD_ONLY}, with no smoke step"
        if self.sources:
            facts["runs"] = f"each cell's newest result, from {len(self.sources)} runs since {_moment(self.sources[0])}"
        if run.only:
            facts["chosen"] = "only " + " ".join(run.only)
        return facts | ({} if run.finished else {"unfinished": f"{len(run.cells)} of {len(run.planned)} cells"})

    def command(self, cell: Outcome) -> str:
        """How to run one cell again."""
        chosen = [word for pair in cell.axes.items() for word in ("--only", "=".join(pair))]
        return shlex.join(["cudamatrix", "run", self.run.file or f"{self.run.matrix}.yaml", *chosen])

    @staticmethod
    def explanation(cell: Outcome) -> str:
        """The cause of a `fail` or an `error`, or the reason for a `built` or a `skip`."""
        return cell.diagnosis.line if cell.diagnosis else cell.reason or ""


def _moment(time: str) -> str:
    return time.replace("T", " ")[:16] + " UTC"
