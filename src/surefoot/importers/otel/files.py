"""Files of spans. A trace's spans may lie anywhere in one, so they are grouped on disk."""

import json
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing

import msgspec

from surefoot.errors import suggest
from surefoot.importers.base import ImportedTrial, ImportOptions, LogFacts, LogFile
from surefoot.importers.otel.attributes import evaluations_of, in_judged_trace, kind_of
from surefoot.importers.otel.spans import Span, service_of, spans_in
from surefoot.importers.otel.trial import to_trial

_OTLP = re.compile(r'"(resourceSpans|resource_spans|batches)"\s*:\s*\[\s*\{\s*"(resource|scope|instrumentation|schema)')
_JAEGER = re.compile(r'"spanID"\s*:')
_FLAT = (r'"(span_id|spanId)"\s*:', r'"(trace_id|traceId)"\s*:', r'"attributes"\s*:', r'"(start_time|startTimeUnix)')


def detect(source: LogFile) -> bool:
    head = source.head
    if not head.startswith(("{", "[")):
        return False
    jaeger = _JAEGER.search(head) and '"operationName"' in head
    return bool(_OTLP.search(head) or jaeger or all(re.search(pattern, head) for pattern in _FLAT))


def read(source: LogFile, options: ImportOptions) -> Iterator[ImportedTrial | LogFacts]:
    # An empty name gives a temporary file, which SQLite removes itself.
    with closing(sqlite3.connect("")) as spill:
        spill.execute("CREATE TABLE spans (trace TEXT, id TEXT, start REAL, tool, body, PRIMARY KEY (trace, id))")
        scorers: set[str] = set()
        spans, tools, highest = 0, 0, 0.0
        for span in _spans(source):
            evaluations = evaluations_of(span)
            scorers.update(evaluation.name for evaluation in evaluations)
            highest = max([highest, *(each.score for each in evaluations if options.scorer in (None, each.name))])
            span = in_judged_trace(span)
            is_tool = kind_of(span) == "tool"
            row = span.trace, span.id, span.start, is_tool, json.dumps(msgspec.structs.asdict(span))
            spill.execute("INSERT OR REPLACE INTO spans VALUES (?, ?, ?, ?, ?)", row)
            spans, tools = spans + 1, tools + is_tool
        if options.scorer and options.scorer not in scorers:
            remedy = suggest(options.scorer, sorted(scorers)) if scorers else "Leave out --scorer."
            raise source.error(f'no evaluation is named "{options.scorer}". {remedy}')
        if highest > 1 and options.threshold == 1:
            raise source.error(f"its evaluations score up to {highest:g}. Give the pass mark with --threshold.")
        agents: set[str | None] = set()
        idle = 0
        for (trace,) in spill.execute("SELECT trace FROM spans GROUP BY trace ORDER BY min(start), trace"):
            rows = spill.execute("SELECT body FROM spans WHERE trace = ?", (trace,))
            if found := to_trial((Span(**json.loads(body)) for (body,) in rows), options, judged=bool(scorers)):
                agents.add(found.agent)
                yield found
            else:
                idle += 1
        distinct, distinct_tools = spill.execute("SELECT count(*), total(tool) FROM spans").fetchone()
    if not agents:
        raise source.error("no span has GenAI or OpenInference attributes. Trace the agent with one of those.")
    notes = {
        f"{source.path}: {idle:,} of the traces show no work of an agent, and were left out.": idle,
        f"{source.path}: {spans - distinct:,} of the spans are copies of others, and count once."
        + f" Of its {tools:,} tool spans, {distinct_tools:,.0f} are distinct." * (tools > distinct_tools): (
            spans > distinct
        ),
        f"A trial passes if all its evaluations do: {', '.join(sorted(scorers)[:10])}. --scorer picks one.": (
            len(scorers) > 1 and not options.scorer
        ),
    }
    yield LogFacts(agents.pop(), notes=tuple(note for note, applies in notes.items() if applies))


def _spans(source: LogFile) -> Iterator[Span]:
    service, scope = None, ""
    for piece in source.pieces(*_splits(source.head)):
        if piece.path.endswith("Spans.*.resource"):
            service = service_of(piece.value)
        elif piece.path.endswith("Spans.*.scope"):
            scope = str((piece.value or {}).get("name") or "")
        else:
            yield from spans_in(piece.value, service, scope)


def _splits(head: str) -> list[str]:
    """How far the file can be opened without parting a span from what it needs."""
    each = "*." if head.startswith("[") else ""
    if otlp := _OTLP.search(head):
        deep = ".scopeSpans.*.spans.*" if otlp.group(1, 2) == ("resourceSpans", "resource") else ""
        return [f"{each}{otlp[1]}.*{deep}"]
    if re.match(r'\{\s*"data"\s*:\s*\[', head):
        return ["data.*"]
    if re.match(r'\{\s*"spans"\s*:\s*\[', head) and not _JAEGER.search(head):
        return ["spans.*"]
    return ["*"] if each else []
