"""A conversation with the analyst: recorded, with the user's notes, and able to become a task.

`ask --json` gives `question`, `answer`, `sql`, `confidence`, `answerable`, `charts`, `usage`, `warnings`, `run` and
`task`. A conversation also has `turns`, and a question with no answer has `error`. `ask` exits with code 4 if a
question went unanswered.
"""

# It shows nothing, so that a terminal and a page can both use it.

import re
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import surefoot
from surefoot.analyst.agent import Analyst, Finding
from surefoot.analyst.databases import Database, QueryError, connect
from surefoot.analyst.interface import Example, read_parameters
from surefoot.analyst.memory import Confirmed, Memory, Note, encodable
from surefoot.analyst.recall import other_than
from surefoot.analyst.task_files import append_task, read_tasks, suite_text

RUN = "ask"
SHOWN_AS_TEXT = frozenset({"final_answer", "cannot_answer", "ask_user", "propose_note"})  # not as tool calls
_DEFAULT_BUDGET = 5.0
_SECRET_OPTION = r"[?&]\w{0,40}(?:pass|pwd|secret|token|key|credential|odbc_connect)\w{0,40}="
_PASSWORD = re.compile(rf"(://[^/\s:@]*:)\S{{0,500}}(?=@)|({_SECRET_OPTION})[^&\s]+", re.I)  # of a URL in prose
_SECRET_URL = re.compile(rf"[\w+]+://(?:[^/:@]*:.*@|.*{_SECRET_OPTION})", re.I | re.S)  # may hold spaces
_GAPS = ("[redacted]", "[key removed]")  # what the store leaves in place of text
_NOT_PARAMETERS = {"database": "--db", "documents": "--docs", "notes": "surefoot memory --add"}


@dataclass(frozen=True)
class Saved:
    file: str
    id: str
    confirmed: bool
    suite: str  # the text of a suite that runs it
    variables: tuple[str, ...]  # that the suite reads its URLs from, since they hold passwords


@dataclass(frozen=True)
class Exchange:
    """A question, the analyst's finding, and the answer and query as they stand after the person's verdict."""

    question: str
    finding: Finding
    answer: str | None
    sql: str | None
    mark: str = ""  # right or wrong
    kept: tuple[bool | None, ...] = ()  # for each note that was proposed. None until the person has chosen
    task: str | None = None  # its id, once it has been saved

    @property
    def confirmed(self) -> bool:
        return bool(self.mark) and self.answer is not None

    def stored(self) -> list[Any]:
        """A list, since `redact` could change a mapping's keys."""
        found, right = self.finding, self.mark == "right" if self.mark else None
        said = [found.sql, found.confidence, found.answerable, found.notes]
        return [said, self.answer, self.sql, right, self.kept, self.task]

    @classmethod
    def restored(cls, question: str, reply: str, stored: list[Any]) -> "Exchange":
        (query, confidence, answerable, notes), answer, sql, right, kept, task = stored
        confidence = confidence if isinstance(confidence, int | float) else None
        finding = Finding(reply, query, confidence, answerable, notes=tuple(notes))
        mark = "" if right is None else "right" if right else "wrong"
        return cls(question, finding, answer, sql, mark, tuple(kept), task)


class AnalystSession:
    """One conversation. `person` shows a question and blocks for the reply. `on_event` is as for `Recording`."""

    def __init__(
        self,
        databases: Sequence[str],
        model: str,
        store: Path,
        *,
        documents: Sequence[str] = (),
        parameters: Mapping[str, Any] | None = None,
        user: str | None = None,
        budget: float | None = None,
        person: Callable[[str], str] | None = None,
        on_event: Callable[[int, Any, bool], None] | None = None,
        on_ready: Callable[[], None] = lambda: None,
        redact: Callable[[str], str] | None = None,
        id: str | None = None,
    ) -> None:
        """`on_ready` is called once the input has been checked, before a local model is fetched and loaded.

        Notes, examples and tasks pass through `redact`. A page gives an `id`: the conversation is then stored as the
        user's own, goes on if it is stored already, and writes no chart to a file.
        """
        parameters = dict(parameters or {})
        for name in parameters.keys() & {*_NOT_PARAMETERS, "person", "charts"}:
            remedy = f"Use {_NOT_PARAMETERS[name]}" if name in _NOT_PARAMETERS else "Leave it out"
            raise surefoot.InputError(f'"{name}" cannot be set as a parameter here. {remedy}.')
        self.model, self._redact = model, redact or str
        self.database = connect(list(databases), read_parameters(parameters)[0].encoding)
        self.memory = Memory(store, user)
        self.notes = [note.text for note in self.memory.notes(self.database.label)]
        self.learnt: Confirmed | None = None  # from the last answer
        self.exchanges: dict[int, Exchange] = {}  # by turn, from 1. A turn that gave no answer has none
        self._keeping = threading.Lock()
        self.question = ""  # the last one, answered or not
        self.turns = 0

        def wait_for(question: str) -> str:
            assert person
            with self.recording.waiting():
                return without_passwords(person(question))

        self._analyst = Analyst(
            list(databases),
            documents=list(documents),
            notes=self.notes,
            person=wait_for if person else None,
            charts=False if redact or id else store.absolute() / "charts",
            **parameters,
        )
        self._analyst.check()
        self._params = suite_params(databases, documents, parameters)
        on_ready()
        about = {"user": self.memory.user, "database": self.database.label, "params": _by_variable(parameters)[0]}
        self.recording = surefoot.Recording(
            RUN,
            model=model,
            budget=_DEFAULT_BUDGET if budget is None else budget,
            on_event=on_event,
            metadata=about,
            secrets=self.database.secrets,
            store=store,
            id=id,
        )
        if id:
            self.recording.details |= {"person": self.memory.user, "database": self.database.label}
            self._restore(self.recording.record)

    def _restore(self, record: surefoot.Record) -> None:
        results = {
            call.arguments.get("query"): call.result
            for call in record.tool_calls
            if isinstance(call.arguments, dict) and isinstance(call.arguments.get("query"), str) and call.result
        }
        history = []
        for number, (turn, stored) in enumerate(zip(record.turns, record.metadata.get("turns", ()), strict=False), 1):
            if stored:
                each = self.exchanges[number] = Exchange.restored(turn.text, turn.reply, stored)
                sql = each.finding.sql if is_whole(each.finding.sql) else None
                history.append((each.question, sql, results.get(sql), each.finding.answer))
        self._analyst.carry_on(history)
        self.turns = len(record.turns)

    @property
    def warnings(self) -> list[str]:
        return [*self.database.warnings, *self.recording.warnings]

    async def ask(self, question: str, on_text: Callable[[str], None] | None = None) -> Finding:
        """The finding's notes are only proposed: `remember` keeps one."""
        question = without_passwords(question).strip()
        if not question:
            raise surefoot.InputError("the question is empty.")
        self._read_memory()
        self.learnt = None
        with self.recording.turn(question) as turn:
            self.question, self.turns = question, self.turns + 1
            finding = await self._analyst.reply(question, turn.model, on_text)
            turn.reply = surefoot.Answer(finding.answer, finding.confidence)
            undecided = (None,) * len(finding.notes)
            self._keep(self.turns, Exchange(question, finding, finding.answer, finding.sql, kept=undecided))
        return finding

    def _keep(self, turn: int, exchange: Exchange) -> None:
        """For the recording's next write."""
        with self._keeping:
            self.exchanges = held = self.exchanges | {turn: exchange}
            self.recording.details["turns"] = [held[n].stored() if n in held else None for n in range(1, max(held) + 1)]

    def _read_memory(self) -> None:
        """Before each question, so that what was forgotten is gone from open conversations too."""
        label = self.database.label
        self.notes = [note.text for note in self.memory.notes(label)]
        self._analyst.notes = self.notes + [
            f'The user rejected your answer to "{each.question}".'
            + (f" The right one is: {each.answer}" if each.answer else "")
            for each in self.exchanges.values()
            if each.mark == "wrong"
        ]
        self._analyst.confirmed = [Example(each.question, each.sql) for each in self.memory.examples(label)]

    def remember(self, note: str) -> Note:
        return self.memory.add(self.database.label, self._redact(without_passwords(note)))

    def settle_note(self, turn: int, place: int, keep: bool) -> None:
        """Keep or discard one of the notes that a turn proposed."""
        exchange = self.answered(turn)
        if place < 0 or exchange.kept[place : place + 1] != (None,):
            raise surefoot.InputError("that note is no longer open. Reload the page.")
        if keep:
            self.remember(exchange.finding.notes[place])
        self._keep(turn, replace(exchange, kept=(*exchange.kept[:place], keep, *exchange.kept[place + 1 :])))
        self.recording.save()

    def answered(self, turn: int | None = None) -> Exchange:
        """Here and below, a `turn` of None is the last."""
        if (exchange := self.exchanges.get(self.turns if turn is None else turn)) is None:
            raise surefoot.InputError("there is no answer yet. Ask a question first.")
        return exchange

    def confirm(self, turn: int | None = None) -> None:
        finding = self.answered(turn).finding
        self._mark(turn, "right", finding.answer, finding.sql)

    def reject(self, answer: str | None = None, sql: str | None = None, turn: int | None = None) -> None:
        """With the right answer and the query that gives it, if known. The analyst's own query is not kept."""
        self.answered(turn)
        if sql:
            try:
                rows = self.database.current().query(sql, rows=2).rows
            except QueryError as error:
                raise surefoot.InputError(f"that query fails: {error}") from None
            is_one_value = [len(row) for row in rows] == [1]
            answer = answer or (str(rows[0][0]) if is_one_value else "the rows of the corrected query")
        self._mark(turn, "wrong", without_passwords(answer) if answer else None, encodable(sql) if sql else None)

    def _mark(self, turn: int | None, mark: str, answer: str | None, sql: str | None) -> None:
        """The question becomes an example if it has a confirmed query, and one that was rejected stops being one."""
        before, turn, label = self.answered(turn), turn or self.turns, self.database.label
        self._keep(turn, replace(before, mark=mark, answer=answer, sql=sql, task=None))
        self.recording.grade(mark == "right", answer, turn)
        question = " ".join(self._redact(before.question).split())
        stale = {before.sql if before.mark else None, before.finding.sql if mark == "wrong" else None}
        self.memory.forget([x.id for x in self.memory.examples(label) if x.question == question and x.sql in stale])
        self.learnt = self.memory.learn(label, question, sql) if sql and self._may_keep(sql) else None

    def _may_keep(self, sql: str | None) -> bool:
        return sql is not None and is_whole(sql) and self._redact(sql) == sql

    def has_gold_query(self, turn: int | None = None) -> bool:
        """Whether its task would be graded by its rows."""
        return self._may_keep(self.answered(turn).sql)

    def save(self, path: Path, question: str | None = None, turn: int | None = None) -> Saved:
        """Add an exchange to a task file. `question` rewords one that leans on earlier turns."""
        exchange = self.answered(turn)
        if exchange.answer is None:
            raise surefoot.InputError("the answer was rejected, and a task needs the right one. Give it first.")
        said = {"input": without_passwords(question or exchange.question), "expected": exchange.answer}
        task: dict[str, Any] = {key: self._redact(self.recording.without_secrets(text)) for key, text in said.items()}
        params = _by_variable(self._params)[0]
        if has_sql := self.has_gold_query(turn):
            task |= {"sql": exchange.sql, "database": params["database"]}
            task |= {"encoding": params["encoding"]} if params.get("encoding") else {}
        id = append_task(path, task if exchange.confirmed else task | {"confirmed": False})
        self._keep(turn or self.turns, replace(exchange, task=id))
        self.recording.save()
        params = with_memory(self._params, self.memory, self.database.current(), path, exchange.question)
        return Saved(str(path), id, exchange.confirmed, *suite_of(path, self.model, params, has_sql))


def is_whole(sql: str | None) -> bool:
    """A query that has been redacted may still run, and would give other rows."""
    return bool(sql) and not any(gap in (sql or "") for gap in _GAPS)


def suite_params(databases: Sequence[str], documents: Sequence[str], parameters: Mapping[str, Any]) -> dict[str, Any]:
    places = [_absolute(target) for target in databases]
    params: dict[str, Any] = {"database": places[0] if len(places) == 1 else places}
    params |= {"documents": [_absolute(document) for document in documents]} if documents else {}
    return params | dict(parameters)


def with_memory(
    params: Mapping[str, Any], memory: Memory, database: Database, tasks: Path, asked: str = ""
) -> dict[str, Any]:
    """A suite's parameters, with what its trials start from.

    That has no example of `asked`, or with a task's own question or query, and nothing that names what the person may
    not read.
    """
    rows, label = read_tasks(tasks), database.label
    golds = [sql for row in rows for sql in (row["sql"] if isinstance(row.get("sql"), list) else [row.get("sql")])]
    others = [Example(x.question, x.sql) for x in memory.examples(label) if x.sql not in golds]
    for question in (asked, *(str(row["input"]) for row in rows)):  # a trial would not know its own, once reworded
        others = other_than(question, others)
    confirmed = [*params.get("confirmed", ()), *({"question": x.question, "sql": x.sql} for x in others)]
    known = {"notes": [note.text for note in memory.notes(label)], "confirmed": confirmed}
    params = {**params, **{key: value for key, value in known.items() if value}}

    def is_shown(item: Any) -> bool:
        return not database.withholds("\n".join(item.values()) if isinstance(item, dict) else str(item))

    listed = (key for key in (*known, "examples") if isinstance(params.get(key), list | tuple))
    return params | {key: list(filter(is_shown, params[key])) for key in listed}


def suite_of(tasks: Path, model: str, params: Mapping[str, Any], has_sql: bool) -> tuple[str, tuple[str, ...]]:
    """The text of a suite that runs these tasks, and the variables that it reads its URLs from."""
    shown, variables = _by_variable(params)
    return suite_text(tasks, model, shown, has_sql), variables


def without_passwords(text: str) -> str:
    return _PASSWORD.sub(lambda found: f"{found[1] or found[2]}***", encodable(text))


def _absolute(target: str) -> str:
    """So that the suite works wherever it is saved."""
    if target.startswith("$"):
        return target
    scheme, mark, place = target.partition(":///")
    if mark and scheme.startswith(("sqlite", "duckdb")) and not place.startswith(("file:", ":")):
        return f"{scheme}:///{Path(place).expanduser().absolute()}"
    return target if "://" in target else str(Path(target).expanduser().absolute())


def _by_variable(params: Mapping[str, Any]) -> tuple[dict[str, Any], tuple[str, ...]]:
    """The parameters with `$NAME` in place of each URL that holds a password, and those names."""
    variables: list[str] = []

    def named(value: Any, variable: str) -> Any:
        if isinstance(value, list):
            return [named(item, f"{variable}_{number}") for number, item in enumerate(value, 1)]
        if isinstance(value, str) and _SECRET_URL.match(value):
            variables.append(variable)
            return f"${variable}"
        return value

    return {name: named(value, f"{name.upper()}_URL") for name, value in params.items()}, tuple(variables)
