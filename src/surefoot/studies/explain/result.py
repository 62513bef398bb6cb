"""All that `explain` found, as `--json` prints it."""

from surefoot.records import TrialKey
from surefoot.records.result import Result
from surefoot.studies.explain.blame import Blame
from surefoot.studies.explain.composition import Composition
from surefoot.studies.explain.rare import RareFaults
from surefoot.studies.explain.replay.result import Replays


class Explanation(Result, Blame, frozen=True, kw_only=True):
    """The blame from logs stands at the top level, with the other parts beside it."""

    format: int = 1
    run: str
    name: str
    composition: Composition | None = None
    rare: RareFaults | None = None
    replays: Replays | None = None

    def examples(self) -> list[TrialKey]:
        first = self.replays.examples() if self.replays else []
        rest = [key for part in (self.composition, self.rare) if part for key in part.examples()]
        return list(dict.fromkeys([*first, *Blame.examples(self), *rest]))
