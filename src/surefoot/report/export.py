"""Trials as JSON Lines, which hold everything, or as CSV, which holds what a spreadsheet can use."""

import csv
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TextIO

import msgspec

from surefoot.records import Event, Fault, Grade, ModelCall, Record, Run, Spend, Task, ToolCall, UserTurn, as_text
from surefoot.records.replies import asks, claims_done

FORMAT = 1
COLUMNS = (
    "agent", "task", "condition", "repeat", "outcome", "passed", "confidence", "cost", "seconds", "tokens",
    "input_tokens", "output_tokens", "model_calls", "tool_calls", "input", "expected", "output", "error",
    "broken_rules", "faults", "surefoot_record",
)  # fmt: skip
_LEFT_OUT = "Left out of the CSV."
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n", "'")


def trial_rows(
    run: Run, tasks: Mapping[str, Task], records: Iterable[Record], spends: Sequence[Spend]
) -> Iterator[dict[str, Any]]:
    """Each record with its main figures at the top level. The first row also describes the run."""
    about: dict[str, Any] = {"run_details": msgspec.structs.replace(run, suite=None), "spends": spends}
    for record in records:
        usage, task = record.usage, tasks[record.task]
        seen = run.source == "import" or bool(usage.model_calls)  # with no call recorded, the cost is not known to be 0
        yield {
            "surefoot": FORMAT,
            "run": run.id,
            "agent": run.name,
            "passed": None if record.outcome == "unscored" else record.outcome == "passed",
            "cost": usage.cost if seen else None,
            "tokens": None if usage.unmetered_calls else usage.total_tokens,
            "input_tokens": None if usage.unmetered_calls else usage.input_tokens,
            "output_tokens": None if usage.unmetered_calls else usage.output_tokens,
            "model_calls": usage.model_calls,
            "tool_calls": record.tool_call_count,
            "expected": task.expected,
            **msgspec.structs.asdict(record),
            "task_details": task,
            **about,
        }
        about = {}


def write_jsonl(rows: Iterable[dict[str, Any]], out: TextIO) -> None:
    for row in rows:
        out.write(msgspec.json.encode(row).decode() + "\n")


def write_csv(rows: Iterable[dict[str, Any]], out: TextIO) -> None:
    writer = csv.writer(out)
    writer.writerow(COLUMNS)
    for row in rows:
        row["broken_rules"] = "; ".join(violation.rule for violation in row["violations"])
        row["faults"] = "; ".join(event.fault for event in row["events"] if getattr(event, "fault", None))
        row["surefoot_record"] = _without_texts(row)
        writer.writerow(cell(row[column]) for column in COLUMNS)


def _without_texts(row: dict[str, Any]) -> dict[str, Any]:
    """What `import` needs to give the same profile, short enough for a spreadsheet's cell."""
    task: Task = row["task_details"]
    wanted = {name for call in task.expected_calls or () for name in call.arguments}

    def brief(call: ToolCall) -> ToolCall:
        arguments = call.arguments if isinstance(call.arguments, dict) else {}
        kept = {name: value for name, value in arguments.items() if name in wanted}
        fault = call.fault if call.is_duplicate else None
        return ToolCall(
            name=call.name, arguments=kept, ran=call.ran, fault=fault, reshaped=call.reshaped, alias=call.alias,
            guard=call.guard, blocked=call.blocked, writes=call.writes, recovered=call.recovered,
        )  # fmt: skip

    kinds = (ToolCall, Fault, UserTurn) if row["conversation"] else (ToolCall, Fault)
    events: list[Event] = [
        brief(event) if isinstance(event, ToolCall) else _wordless(event) if isinstance(event, UserTurn) else event
        for event in row["events"]
        if isinstance(event, kinds)
    ]
    events += [ModelCall(model=e.model, guard=e.guard) for e in row["events"] if isinstance(e, ModelCall) and e.guard]
    left_out = {*COLUMNS[COLUMNS.index("passed") :], "state", "log", "files"} - {"confidence", "seconds"}
    slim = {name: value for name, value in row.items() if name not in left_out}
    slim["grades"] = [msgspec.structs.replace(grade, picture=None) for grade in row["grades"]]
    task = msgspec.structs.replace(task, input=None, paraphrases=(), turns=())
    return slim | {"events": events, "task_details": task}


def _wordless(turn: UserTurn) -> UserTurn:
    """In place of the reply stands a note that the measures read as they would the reply."""
    note = _LEFT_OUT + " It said that it is done." * claims_done(turn.reply)
    note += " It had a question?" * asks(turn.reply)
    checks = tuple(Grade(check.grader, check.passed) for check in turn.checks)
    return msgspec.structs.replace(turn, text=_LEFT_OUT, reply=None if turn.reply is None else note, checks=checks)


def cell(value: Any) -> str:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    text = "" if value is None else as_text(value)
    risky = text.startswith(_FORMULA_STARTS) or text.lstrip().startswith(_FORMULA_STARTS)
    return f"'{text}" if risky and not isinstance(value, int | float) else text


WRITERS = {"jsonl": write_jsonl, "csv": write_csv}
