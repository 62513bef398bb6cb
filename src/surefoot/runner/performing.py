"""One trial from start to verdict, in this process. It is the same here and on a cluster's workers."""

from collections.abc import Callable

from surefoot.errors import InputError
from surefoot.models.exchange import Request
from surefoot.records import Record, TrialKey
from surefoot.runner.conversation.dialogue import Dialogue
from surefoot.runner.grading import TrialGrader
from surefoot.runner.overhead import Overhead
from surefoot.runner.rewording import Wording
from surefoot.runner.runtime import TrialRuntime
from surefoot.runner.strategies import StrategyAttempts
from surefoot.runner.variation import Variation
from surefoot.taps.model import ModelTap


async def perform(
    runtime: TrialRuntime,
    key: TrialKey,
    tap: ModelTap,
    wording: Wording,
    variation: Variation,
    keep: Callable[[Record], None],
    overhead: Overhead | None = None,
) -> Record:
    """`keep` gets the record at the end, even if grading is interrupted, and also before any slow grading."""
    suite, folder = runtime.suite, tap.live.spec.workdir
    if tap.live.spec.converses:
        if suite.settings.strategy:
            raise InputError(
                f'{suite.document.where(("strategy",))}: a conversation can have no "strategy". Remove it.'
            )
        record = await Dialogue(runtime, key, tap, wording, variation.user, keep, overhead).run()
    elif strategy := suite.settings.strategy:
        record, folder = await StrategyAttempts(runtime, strategy, key, tap, wording).run()
    else:
        record = await runtime.attempt(key, tap, wording)
    grading = TrialGrader(suite, runtime.model_client, record, overhead)
    model = variation.asks_confidence and grading.wants_confidence() and (tap.last_request or suite.settings.model)
    if model or suite.grades_slowly:
        keep(grading.record)  # what the agent did is paid for, and must outlive a crash during grading
    try:
        await grading.grade(suite.tasks[key.task], runtime.scratch.at_work(folder))
        if model:
            await ask_confidence(runtime, grading, model)
    finally:
        keep(grading.record)
    await runtime.scratch.discard(folder)
    return grading.record


async def ask_confidence(runtime: TrialRuntime, grading: TrialGrader, model: str | Request) -> None:
    problem = await grading.ask_confidence(model)
    runtime.seen.no_confidence = runtime.seen.no_confidence or problem
