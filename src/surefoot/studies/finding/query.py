"""A search of one run's trials: read from an address, put to the index, and answered with what it could not see.

These names go in the address of `/runs/RUN/trials`. A trial must fit every name. If a filter is repeated, any of its
values will do.

- `q`: the transcript has all these words, ignoring case, accents and punctuation. Chinese, Japanese, Korean and Thai
  match anywhere in a text. Other words match only whole, or up to a `*`.
- `reason`: a grader's reason has these words.
- `outcome`, `condition`, `ending`, `task`: the trial has this one.
- `tool`, `rule`: it called the tool, or broke the rule. An attempt that a guard stopped is not a call.
- `fault`, `fault_at`: it met a fault of this kind, or at this tool.
- `disturbed`: `yes` if it really met its condition, such as a fault or a rewording, and otherwise `no`.
- `case`: it is a trial of this fault case, written as in `lost_reply at refund, call 1`. With `met=yes` the case's
  fault was delivered, and with `met=no` it was not.
- `confidence`: it was scored, and its confidence is in this one of ten bins, written as in `0.8 to 0.9`.
- `close`: its conversation ended this way: `accepted`, `finished` (the user had no more to say), `max_turns`,
  `gave_up`, `stopped` (as by a crash or a limit), `interrupted`, `unscored`, or `failed` (the user accepted the work,
  but a grader failed it).
- `blocked`, `retried`: this guard blocked or retried a call.
- `column`, `value`: the task or the trial has this value in this column.
- `filter`: its task is among those that the grid would show.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, zip_longest
from typing import get_args

from surefoot.errors import InputError, suggest
from surefoot.metrics.causes import cause_id, causes_with_trials
from surefoot.metrics.measure import count
from surefoot.records import ALL_CONDITIONS, Ending, Outcome, Record, Run, Summary, Task, TrialKey
from surefoot.records.profile import Cause
from surefoot.store.search import EVERY, Matches, facet_word
from surefoot.studies.finding.entries import FACETS, LISTED, column_facet, reasons_of, texts_of
from surefoot.studies.finding.words import Clause, Term, parse, snippet

NAMES = ("q", "reason", "column", "value", *FACETS)  # in an address
_VALUES: dict[str, Sequence[str]] = {
    "outcome": get_args(Outcome),
    "condition": ALL_CONDITIONS,
    "ending": get_args(Ending),
    "disturbed": ("yes", "no"),
    "met": ("yes", "no"),
}
_MOST_CHOICES = 500


@dataclass
class TrialQuery:
    """A trial must fit every part. Of several values of one facet or column, it must have any."""

    words: list[Clause]
    reason: list[Clause]
    facets: dict[str, list[str]]
    columns: dict[str, list[str]]  # "" stands for any value
    notes: list[str]
    answerable: bool  # False if text was typed and none of it can be searched for

    def match(self, *, widened: bool = False) -> str:
        """For FTS5. Widened, every wanted word may go on."""
        wanted = [_any(facet_word(name, value) for value in own) for name, own in self.facets.items()]
        for name, own in self.columns.items():
            wanted.append(_any(facet_word(*(column_facet(name, v) if v else ("column", name))) for v in own))
        unwanted: list[str] = []
        for column, clauses in (("", self.words), ("reasons:", self.reason)):
            for terms, is_wanted in clauses:
                phrases = (f'"{" ".join(t.words)}"' + "*" * (t.prefix or (widened and is_wanted)) for t in terms)
                (wanted if is_wanted else unwanted).append(_any(column + phrase for phrase in phrases))
        return f"({' AND '.join(wanted) or EVERY})" + (f" NOT {_any(unwanted)}" if unwanted else "")

    def excerpt(self, record: Record, task: Task) -> tuple[str, list[str]] | None:
        """A caption and a snippet, of where the trial has what was typed."""
        places = (self.words, chain(texts_of(record, task), reasons_of(record))), (self.reason, reasons_of(record))
        for clauses, texts in places:
            terms: list[Term] = [term for clause in clauses if clause.wanted for term in clause.terms]
            for caption, text in texts if terms else ():
                if parts := snippet(text, terms):
                    return caption, parts
        return None


@dataclass
class FoundTrials:
    keys: list[TrialKey]  # those of one page
    count: int
    total: int
    basis: str
    choices: dict[str, list[str]]
    longer: int = 0  # more trials, which would fit if the words could go on
    notes: list[str] = field(default_factory=list)


def _any(parts: Iterable[str]) -> str:
    return f"({' OR '.join(parts)})"


def read_query(values_of: Callable[[str], list[str]]) -> TrialQuery:
    """`values_of` gives all that an address has under a name. An empty value is a form's "any"."""
    facets = {name: own for name in FACETS if (own := list(dict.fromkeys(filter(None, values_of(name)))))}
    for name, known in _VALUES.items():
        if wrong := next((value for value in facets.get(name, ()) if value not in known), None):
            raise InputError(f'"{name}" in the address cannot be "{wrong}". {suggest(wrong, known)}')
    typed = [" ".join(values_of(name)).strip() for name in ("q", "reason")]
    (words, notes), (reason, more) = map(parse, typed)
    answerable = bool(words or not typed[0]) and bool(reason or not typed[1])
    columns: dict[str, list[str]] = {}
    for name, value in zip_longest(values_of("column"), values_of("value"), fillvalue=""):
        if name:
            columns.setdefault(name, []).append(value.strip())
        elif value.strip():
            answerable, more = False, [*more, f"Choose the column in which to look for {value}."]
    return TrialQuery(words, reason, facets, columns, [*notes, *more], answerable)


def find_trials(
    index: Matches, run: Run, query: TrialQuery, skip: int, most: int, among: set[int] | None = None
) -> FoundTrials:
    """In the order stored, or for live traffic the newest first. `among` has the only positions that may fit."""
    choices = {name: index.choices(name, _MOST_CHOICES) for name in LISTED}
    found = FoundTrials([], 0, index.trials, index.basis, choices, notes=[*query.notes])
    if not query.answerable:
        return found
    match, widened, newest_first = query.match(), query.match(widened=True), run.source == "monitor"
    if among is None:
        positions, found.count = index.positions(match, skip + most, newest_first=newest_first), index.count(match)
    else:
        positions = list(filter(among.__contains__, index.positions(match, newest_first=newest_first)))
        found.count = len(positions)
    found.keys = list(map(index.key, positions[skip : skip + most]))
    if widened != match and found.count < found.total:
        more = f"({widened}) NOT ({match})"
        found.longer = index.count(more) if among is None else len(among.intersection(index.positions(more)))
    found.notes += _blind_spots(index, run, query, choices)
    return found


def _blind_spots(index: Matches, run: Run, query: TrialQuery, choices: dict[str, list[str]]) -> Iterable[str]:
    """Why finding no trial may not mean that there was none."""
    if query.words and (unseen := index.count(facet_word("unseen", "text"))):
        yield f"Nothing that the agent said or did was recorded in {count(unseen, 'trial')}."
    if query.reason and (unseen := index.count(facet_word("unseen", "reasons"))):
        yield f"No grader's reason was recorded in {count(unseen, 'trial')} that did not pass."
    if "tool" in query.facets and (unseen := index.count(facet_word("unseen", "tools"))):
        yield f"Tool calls were not seen in {count(unseen, 'trial')}, so the count may be too low."
    for rule in query.facets.get("rule", ()):
        if unchecked := index.count(facet_word("unchecked", rule)):
            yield f"Rule {rule} could not be checked in {count(unchecked, 'trial')}, so the count may be too low."
        elif rule not in (*run.rules, *choices["rule"]):
            yield f"This run was not held to a rule named {rule}. {_nearest(rule, run.rules)}"
    for name, values in (query.facets | {"column": list(query.columns)}).items():
        for value in values if name in ("tool", "fault", "column") else ():
            if value not in choices[name] and not index.positions(facet_word(name, value), 1):
                yield f"The {name} {value} was not seen in any trial of this run. {_nearest(value, choices[name])}"


def _nearest(value: str, known: Sequence[str]) -> str:
    return suggest(value, known) if known else ""


def trials_by_cause(trials: Iterable[Summary]) -> dict[str, tuple[Cause, set[TrialKey]]]:
    """The profile's causes, by id. Like it, they leave out the scored trials of fault cases."""
    counted = (trial for trial in trials if trial.condition != "cases" or trial.outcome == "unscored")
    return {cause_id(cause): (cause, {trial.key for trial in own}) for cause, own in causes_with_trials(counted)}
