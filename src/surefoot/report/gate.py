"""Lays out a gate's verdict, and writes it as JUnit XML."""

import re
from xml.etree import ElementTree

from surefoot.report import glossary, numbers, wording
from surefoot.report.blocks import GAP, Blocks, Medium, Paragraph, Phrase, Title
from surefoot.report.tables import ResultTable, TableRow
from surefoot.report.text import one_line
from surefoot.studies.gate.result import GateCheck, GateResult, VersionCounts

_COLOURS = {"pass": "green", "fail": "red", "undecided": "yellow"}
_TITLES = ("verdict", "check", "estimate", "evidence")
_SIDE_TITLES = ("version", "condition", "trials", "passed", "crashed", "unscored")
_BOUNDS = "[ ] Each end is a one-sided 95% bound."
_DRAWS = " A draw runs one task, picked at random, on each version. Trials still running at the verdict are left out."
_FEW_DRAWS = 10  # a gate that stops sooner stopped on a streak, so its mean would mislead


def _was_drawn(check: GateCheck) -> bool:
    return not check.fixed and check.metric is not None and check.metric.n is not None


def _estimate(check: GateCheck) -> str:
    metric, key = check.metric, check.key or ""
    if metric is None or metric.value is None or check.remedy:
        return ""
    shown = numbers.interval if _was_drawn(check) and (metric.n or 0) < _FEW_DRAWS else numbers.estimate
    if check.kind in ("comparison", "condition"):
        return f"{shown(metric, numbers.points)} points"
    if key == "share":
        return f"{shown(metric, numbers.percent)} within it"
    form = glossary.form(key)
    return form(metric.value) if key.endswith("_max") else shown(metric, form)


def _cells(check: GateCheck) -> tuple[str, str, str]:
    return check.name.replace("accuracy:", "accuracy under "), _estimate(check), check.detail or ""


def _side_row(side: VersionCounts) -> list[str]:
    passed = f"{side.passed:,}" + ("" if side.pass_rate is None else f" ({numbers.percent(side.pass_rate)})")
    return [side.version, side.condition, f"{side.trials:,}", passed, f"{side.crashed:,}", f"{side.unscored:,}"]


def _crashes(result: GateResult) -> list[str]:
    """An example for each version, from baseline if it crashed there."""
    first = {side.version: side for side in reversed(result.sides) if side.error}
    return [
        f"The {f'{side.version} version' if result.against else 'agent'} crashed under {side.condition}: {side.error}"
        for side in first.values()
    ]


def _left_open(result: GateResult) -> str:
    return f"Not ruled out: {'; '.join(result.not_ruled_out)}." if result.not_ruled_out else ""


def _extent(result: GateResult) -> str:
    if result.seed is None:
        return (
            f"Judged from the {numbers.count(result.trials, 'stored trial')} of run {result.run}, with nothing spent."
        )
    bill = wording.study_bill(
        result.trials, result.new_trials if result.continued else None, result.unscored, result.cost
    )
    undrawn = f" {result.tasks_never_drawn:,} of {result.tasks:,} tasks never drawn." * bool(result.tasks_never_drawn)
    return f"{bill}.{undrawn} Seed {result.seed}, run {result.run}."


def _key(result: GateResult) -> str:
    return (_BOUNDS * any(map(_estimate, result.checks)) + _DRAWS * any(map(_was_drawn, result.checks))).strip()


def _remarks(result: GateResult) -> list[str]:
    remarks = [f"Stopped early: {result.stopped}."] if result.stopped else []
    remarks += _crashes(result)
    remedies = [wording.sentence(check.remedy) for check in result.checks if check.remedy]
    if result.verdict == "undecided":
        remarks += dict.fromkeys(remedies) or _how_to_go_on(result)
    if result.continued and not result.new_trials:
        remarks.append("This evidence is from an earlier gate. If something unseen has changed, pass --fresh.")
    return [*remarks, *result.warnings]


def _how_to_go_on(result: GateResult) -> list[str]:
    if result.unscored and not (result.resumable or result.stopped):
        return [
            f"A grader or rule gave no verdict, and would give none again. `surefoot report {result.run}` says why."
        ]
    remarks = ["Unscored trials count as failures until they are scored."] * bool(result.unscored)
    too_few = any(check.fixed and check.verdict == "undecided" for check in result.checks)
    if too_few and not (result.stopped or result.unscored):
        remarks.append("A check that is one test narrows only with more repeats or tasks, in every run that it uses.")
    elif result.seed is not None:
        how = "Run it again" if result.stopped or result.unscored else "Run it again with a higher --max-trials"
        remarks.append(f"{how} to carry on from this evidence. Close to a threshold, undecided is normal.")
    return remarks


def layout(result: GateResult, medium: Medium) -> Blocks:
    if not medium.terminal:
        yield Title(("Gate on ", medium.name(result.name), f": {result.verdict}"))
    verdict = Phrase(result.verdict.upper(), f"bold {_COLOURS[result.verdict]}")
    yield Paragraph((verdict, "  ", one_line(result.summary, 1000)), lead=True)
    checks = [
        TableRow([Phrase(c.verdict, _COLOURS[c.verdict], "tag"), *map(medium.clip, _cells(c))]) for c in result.checks
    ]
    sides = [TableRow(_side_row(side), "red" if side.crashed else "") for side in result.sides]
    yield from (GAP, ResultTable("Checks", _TITLES, checks, header="dim"))
    yield from (GAP, ResultTable("Trials", _SIDE_TITLES, sides, header="dim", fold=False), GAP)
    if left_open := _left_open(result):
        yield Paragraph(one_line(left_open, 1000))
    yield from (Paragraph(medium.clip(text, 600)) for text in wording.shared(result.sharing))
    yield Paragraph(_extent(result), wrap="soft")
    yield from (Paragraph(Phrase(medium.clip(remark, 600), "yellow")) for remark in _remarks(result))
    if key := _key(result):
        yield Paragraph(Phrase(key, "dim"))


def headline(result: GateResult) -> str:
    return f"{result.verdict.upper()}: {result.summary}"


def gate_junit(result: GateResult) -> str:
    """A test case for each check. An undecided one that holds the gate up is an error, so CI is not green."""
    tags = {"fail": "failure", "undecided": "error" if result.verdict == "undecided" else "skipped"}
    found = [tags.get(check.verdict) for check in result.checks]
    counts = {"tests": len(found), "failures": found.count("failure"), "errors": found.count("error")}
    totals = {name: str(number) for name, number in counts.items()}
    root = ElementTree.Element("testsuites", totals)
    name = _xml_text(result.name)
    suite = ElementTree.SubElement(root, "testsuite", totals, name=name, skipped=str(found.count("skipped")))
    for check, tag in zip(result.checks, found, strict=True):
        case = ElementTree.SubElement(suite, "testcase", name=_xml_text(check.name), classname=f"surefoot.gate.{name}")
        evidence = _xml_text("; ".join(filter(None, [check.finding, _estimate(check), check.detail])))
        if tag:
            ElementTree.SubElement(case, tag, message=_xml_text(check.finding), type=check.verdict).text = evidence
        else:
            ElementTree.SubElement(case, "system-out").text = evidence
    sides = [", ".join(map(": ".join, zip(_SIDE_TITLES, _side_row(side), strict=True))) for side in result.sides]
    ElementTree.SubElement(suite, "system-out").text = "\n".join(
        map(_xml_text, filter(None, [result.summary, *sides, _left_open(result), _extent(result), *_remarks(result)]))
    )
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + ElementTree.tostring(root, encoding="unicode") + "\n"


def _xml_text(text: str) -> str:
    return re.sub("[\ufffe\uffff]", "?", one_line(text, 1000))
