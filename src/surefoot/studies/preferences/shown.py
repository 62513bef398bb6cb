"""What a voter is shown of a trial, and which votes still apply to the stored trials."""

import hashlib
import re
from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from surefoot.errors import InputError
from surefoot.records import Record, Run, TrialKey, as_text
from surefoot.records.taste import Vote, VoteSide
from surefoot.store import Store
from surefoot.store.votes import VoteStore

_SHORTEST_NAME = 4  # a shorter one would be taken out of ordinary words and figures


class Shown(NamedTuple):
    picture: bytes | None
    text: str | None  # None if it gave no answer. Its error is not shown, since that would name files and providers


def shown(record: Record, runs: Sequence[Run] = ()) -> Shown:
    """The work as it ended, without the ids and models of these runs."""
    turns = record.turns
    # An earlier turn's picture would show work that has since been changed.
    checks = next((turn.checks for turn in reversed(turns) if turn.checks), record.grades)
    picture = next((check.picture for check in checks if check.picture), None)
    output = turns[-1].reply if turns and record.output is None else record.output
    if output is None:
        return Shown(picture, "" if record.ending == "answered" else None)  # an import may hold no outputs
    models = {call.model for call in record.model_calls} | {str(run.settings.get("model") or "") for run in runs}
    names = {*(run.id for run in runs), *models, *(re.split("[/:]", model, maxsplit=1)[-1] for model in models)}
    text = as_text(output)
    for name in sorted((name for name in names if len(name) >= _SHORTEST_NAME), key=len, reverse=True):
        text = re.sub(rf"(?<!\w){re.escape(name)}(?!\w)", "[hidden]", text, flags=re.IGNORECASE)
    return Shown(picture, text)


def trial_of(store: Store, task: str, side: VoteSide) -> Record:
    return store.record(store.find(side.run), TrialKey(task, "baseline", side.repeat))


def evidence(records: Sequence[Record]) -> str:
    return hashlib.sha256(msgspec.json.encode([shown(record) for record in records])).hexdigest()[:16]


def standing_votes(store: Store, run: Run) -> list[Vote]:
    """Without those on a trial that has since been run again, or has expired."""

    def stands(vote: Vote) -> bool:
        try:
            return vote.evidence == evidence([trial_of(store, vote.task, side) for side in (vote.left, vote.right)])
        except InputError:
            return False

    return [vote for vote in VoteStore(store).votes(run) if not vote.evidence or stands(vote)]
