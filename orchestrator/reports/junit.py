"""A run as JUnit XML. Readers take a case for a pass unless it says otherwise, so all but a `pass` do."""

from xml.etree import ElementTree as xml

from orchestrator.reports.model import Report
from orchestrator.reports.wording import cause_lines, evidence, explanation, patch_names, resolved, status_word
from orchestrator.store.records import Outcome
from orchestrator.support.text import printable


def junit(report: Report) -> str:
    report = report.public
    run, name = report.run, printable(report.run.matrix)
    kinds = list(map(_kind, run.cells))
    missing = len(run.planned) - len(run.cells)
    if run.exploration:  # a reader must not take an answer with gaps for a whole one
        missing = run.exploration.unknown or max(missing, int(not run.finished))
    inferred = report.ranges.unexpected
    counts = {
        "tests": str(len(kinds) + bool(missing) + bool(inferred)),
        "failures": str(kinds.count("failure") + bool(inferred)),
        "errors": str(kinds.count("error") + bool(missing)),
        "skipped": str(kinds.count("skipped")),
        "time": f"{sum(cell.seconds for cell in run.cells):.2f}",
    }
    root = xml.Element("testsuites", counts, name="cudamatrix")
    suite = xml.SubElement(root, "testsuite", counts, name=name, timestamp=run.started.removesuffix("Z"))
    properties = xml.SubElement(suite, "properties")
    for key, value in [*report.facts.items(), *(("finding", each) for each in report.findings)]:
        xml.SubElement(properties, "property", name=key, value=printable(value))
    # Jenkins splits a class's name at its last dot.
    group = name.replace(".", "_")
    for cell, kind in zip(run.cells, kinds, strict=True):
        case = xml.SubElement(suite, "testcase", classname=group, name=printable(cell.label))
        case.set("time", f"{cell.seconds:.2f}")
        if kind:
            _explain(xml.SubElement(case, kind), cell, report)
        seen = [f"{what}: {text}" for what, text in evidence(cell).items()]
        seen += [f"patched with {patch_names(cell)}"] if cell.patches else []
        if lines := [*resolved(cell), *seen, *(f"warning: {warning}" for warning in cell.warnings)]:
            xml.SubElement(case, "system-out").text = "\n".join(map(printable, lines))
    if inferred:
        case = xml.SubElement(suite, "testcase", classname=group, name="the inferred cells")
        xml.SubElement(case, "failure", message=inferred)
    if missing:
        case = xml.SubElement(suite, "testcase", classname=group, name="the whole run")
        xml.SubElement(case, "error", message=f"The run was cut short: {missing} cells have no result.")
    xml.indent(root)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + xml.tostring(root, "unicode") + "\n"


def _kind(cell: Outcome) -> str | None:
    if cell.status == "error":
        return "error"
    if not cell.as_expected:
        return "failure"
    return None if cell.status == "pass" else "skipped"


def _explain(element: xml.Element, cell: Outcome, report: Report) -> None:
    cause = cell.diagnosis
    why = explanation(cell) if cause or cell.as_expected else "known_failures lists it, and it did not fail"
    message = f"{status_word(cell)}{f' at {cell.stage}' if cell.stage else ''}: {why}"
    element.set("message", printable(message))
    if cause and element.tag != "skipped":
        element.set("type", cause.category.value)
    details = [*cause_lines(cause)[1:], cause.hint] if cause else []
    element.text = "\n".join(map(printable, filter(None, (message, *details, report.command(cell)))))
