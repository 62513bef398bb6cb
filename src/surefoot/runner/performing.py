"""One trial from start to verdict, in this process. It is the same here and on a cluster's workers."""

from collections.abc import Callable

from surefoot.errors import InputError
from surefoot.models.exchange import Request
from surefoot.records import Record, TrialKey
from surefoot.runner.conversing.dialogue import Dialogue
from surefoot.runner.grading import Grading
from surefoot.runner.overhead import Overhead
from surefoot.runner.rewording import Wording
from surefoot.runner.rig import Rig
from surefoot.runner.strategies import Attempts
from surefoot.runner.variation import Variation
from surefoot.taps.model import ModelTap


async def perform(
    rig: Rig,
    key: TrialKey,
    tap: ModelTap,
    wording: Wording,
    variation: Variation,
    keep: Callable[[Record], None],
    overhead: Overhead | None = None,
) -> Record:
    """`keep` gets the record at the end, even if grading is interrupted, and also before any slow grading."""
    suite, folder = rig.suite, tap.live.brief.workdir
    if tap.live.brief.converses:
        if suite.settings.strategy:
            raise InputError(
                f'{suite.document.where(("strategy",))}: a conversation can have no "strategy". Remove it.'
            )
        record = await Dialogue(rig, key, tap, wording, variation.user, keep, overhead).run()
    elif strategy := suite.settings.strategy:
        record, folder = await Attempts(rig, strategy, key, tap, wording).run()
    else:
        record = await rig.attempt(key, tap, wording)
    grading = Grading(suite, rig.caller, record, overhead)
    model = variation.asks_confidence and grading.wants_confidence() and (tap.last_request or suite.settings.model)
    if model or suite.grades_slowly:
        keep(grading.record)  # what the agent did is paid for, and must outlive a crash during grading
    try:
        await grading.grade(suite.tasks[key.task], rig.scratch.at_work(folder))
        if model:
            await ask_confidence(rig, grading, model)
    finally:
        keep(grading.record)
    await rig.scratch.discard(folder)
    return grading.record


async def ask_confidence(rig: Rig, grading: Grading, model: str | Request) -> None:
    problem = await grading.ask_confidence(model)
    rig.seen.no_confidence = rig.seen.no_confidence or problem
