"""Findings as sentences, which claim no more than the cells show."""

from collections.abc import Mapping, Sequence

from orchestrator.diagnosis.findings import Finding, in_fixed_order
from orchestrator.matrix.model import matches
from orchestrator.reports.words import totals
from orchestrator.store.records import Outcome
from orchestrator.support.text import counted


def sentence(finding: Finding, cells: Mapping[str, Outcome], *, is_partial: bool) -> str:
    """`cells` are by id. A partial run says nothing about the cells that it left out."""
    opening = "Among the cells that were run, it" if is_partial else "It"
    parts = [f"{opening} fails {_where(finding, cells)}.", _doubt(finding), _remedy(finding, cells)]
    return " ".join(filter(None, parts))


def _where(finding: Finding, cells: Mapping[str, Outcome]) -> str:
    """Where several conditions fit, it gives them all, and prefers none."""
    together = {axis: values for when in (finding.when, *finding.alternatives) for axis, values in when.items()}
    condition = " and ".join(f"{axis}={' or '.join(together[axis])}" for axis in in_fixed_order(together))
    condition += f" ({finding.category.value})"
    if others := [cells[name] for name in finding.unconfirmed if matches(together, cells[name].axes)]:
        count = counted(len(finding.cells), "cell")
        return f"in {count} with {condition}; the other such cells do not show this ({totals(others)})"
    return f"in the cells with {condition}" if finding.alternatives or finding.compilers else f"when {condition}"


def _doubt(finding: Finding) -> str:
    conditions = [set(when) for when in (finding.when, *finding.alternatives)]
    suspects = in_fixed_order(set.union(*conditions) - set.intersection(*conditions))
    doubts = [f"{_listed(suspects)} change together here, so they cannot be told apart."] if suspects else []
    if finding.compilers:
        doubts.append(
            f"These cells got {' or '.join(finding.compilers)}, which no axis names. "
            "The compiler changes together with these values, so they cannot be told apart."
        )
    return " ".join(doubts)


def _remedy(finding: Finding, cells: Mapping[str, Outcome]) -> str:
    changes = [f"{each.axis}={cells[each.works].axes[each.axis]}" for each in finding.nearest]
    statuses = {cells[each.works].status for each in finding.nearest}
    verb = "passes" if statuses == {"pass"} else "gets further" if "fail" in statuses else "builds"
    return f"It {verb} with {', or with '.join(changes)}." if changes else ""


def _listed(names: Sequence[str]) -> str:
    return f"The axes {', '.join(names[:-1])} and {names[-1]}"
