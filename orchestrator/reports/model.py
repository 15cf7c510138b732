"""What every format of report is made from."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from orchestrator.matrix.model import spelt_out
from orchestrator.reports.changes import Comparison
from orchestrator.reports.pivot import Pivot, pivot
from orchestrator.reports.public import public_text
from orchestrator.reports.words import finding_sentences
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

    @classmethod
    def of(cls, run: Run, results: Path, rows: Sequence[str] = (), columns: Sequence[str] = ()) -> "Report":
        return cls(run, results, pivot(run.cells, rows, columns))

    @property
    def findings(self) -> list[str]:
        """Different errors under one condition read alike, and are said once."""
        return list(dict.fromkeys(finding_sentences(self.run)))

    @property
    def shared(self) -> str:
        """The axes that have one value."""
        return spelt_out(self.layout.shared)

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
            "date": run.started.replace("T", " ")[:16] + " UTC",
            "source": (f"{run.source} ({at})" if run.source and at else run.source or at) or "not recorded",
            "hardware": ", ".join([*(gpus or ["no GPU used"]), *filter(None, places)]),
        }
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
        return public_text(cell.diagnosis.line if cell.diagnosis else cell.reason or "")
