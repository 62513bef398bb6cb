"""Hands out trials to label in a browser. Labels are always read from the store, so a reload loses nothing."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import blake2b
from pathlib import Path
from typing import Literal, TypeVar

from surefoot.models.providers import full_name
from surefoot.records import Run, TrialKey
from surefoot.records.labels import Criterion, Label
from surefoot.store import Store
from surefoot.store.browser import RunVersion, StoreBrowser
from surefoot.store.labels import Labels
from surefoot.store.store import FILE
from surefoot.studies.align.alignment import Alignment
from surefoot.studies.align.criteria.queue import CriteriaQueue
from surefoot.studies.align.criteria.selection import applies
from surefoot.studies.align.criteria.stored import OUTPUTS, CriteriaStore
from surefoot.studies.align.queue import Disputes, Pending, Queue
from surefoot.studies.align.runs import JudgedRun
from surefoot.studies.align.verdicts import Verdicts

T = TypeVar("T")
Action = Literal["pass", "fail", "undo"]
_KEPT = 16


@dataclass(frozen=True)
class LabelTopic:
    """What is being labelled: a random sample to check `name`, or with `grading` the outputs that choose its check.

    With `settling`, it is the trials that people's labels of `name` differ on.
    """

    run: Run
    name: str
    grading: bool
    settling: bool = False


@dataclass(frozen=True)
class LabelProgress:
    """How far a labeller has come."""

    source: JudgedRun | CriteriaStore
    question: str
    pending: Pending
    labels: list[Label]  # their own, oldest first

    def shown(self, key: TrialKey) -> str:
        """A digest of what a label of this trial would be stored against: the wording and the transcript."""
        basis = self.question, self.source.evidence(key)
        return blake2b(repr(basis).encode(), digest_size=8).hexdigest()

    def carry_out(self, action: Action, key: TrialKey, shown: str | None = None) -> bool:
        """Only if the action falls on what the page showed: another tab may have moved on, or the wording changed."""
        if action == "undo":
            if meant := self.pending.done[-1:] == [key]:
                self.pending.undo()
        elif meant := self.pending.turn_to(key) and shown in (None, self.shown(key)):
            self.pending.answer(action == "pass")
        return meant


def criteria_store_of(store: Store, run: Run, model: str | None) -> CriteriaStore:
    """Rubrics' stored verdicts are found by their judge: the run's, or else the model that stood in for one."""
    return CriteriaStore(store, run, run.settings.get("judge") or (full_name(model) if model else ""), OUTPUTS)


@dataclass
class LabelSession:
    """A cache of one topic's trials, and of the results that are slow to compute from them."""

    trials: int  # the run's version
    criteria: list[Criterion]
    source: JudgedRun | CriteriaStore
    queues: dict[str, Queue] = field(default_factory=dict)  # by labeller
    aligned: tuple[RunVersion, Alignment] | None = None


class LabelService:
    """Serves labelling requests in turn on one thread, caching each topic's trials, which are slow to read.

    Call its other methods within `do`.
    """

    def __init__(self, folder: Path, model: str | None) -> None:
        self._folder, self._model = folder, model
        self._inode: int | None = None
        self._thread = ThreadPoolExecutor(1, "surefoot-labels")
        self.sessions: dict[tuple[str, str, bool], LabelSession] = {}

    async def do(self, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, self._in_current_store, work)

    def _in_current_store(self, work: Callable[[], T]) -> T:
        """A store that is deleted and made again is another file, which the open connection would never see."""
        file = self._folder / FILE
        if (inode := file.stat().st_ino if file.exists() else None) != self._inode:
            if "_store" in vars(self):
                self._store.__exit__(None, None, None)
                del self._store
            self._inode, self.sessions = inode, {}
        return work()

    def progress(self, topic: LabelTopic, labeller: str, *, afresh: bool = False) -> LabelProgress:
        if afresh:
            self.refresh(topic.run)
        session = self._session(topic)

        def own(labels: list[Label]) -> list[Label]:
            return [label for label in labels if (label.labeller, label.by_model) == (labeller, False)]

        pending: Pending
        if isinstance(source := session.source, CriteriaStore):
            criterion = source.named(topic.name) if topic.name else None
            pending = CriteriaQueue(source, criterion, labeller)
            question = pending.question
            given = (label for label in own(source.standing()) if label.sample != "random" and not label.settles)
            labels = [x for x in given if (applies(x, criterion) if criterion else not x.criterion)]
        elif topic.settling:
            pending, question = Disputes(source, labeller), source.question
            labels = [label for label in own(source.settlements()) if label.key in pending.outputs]
        else:
            labels, queue = source.drawn(own(source.history())), session.queues.get(labeller)
            # The queue is only of the next trial. It is also made again if some were labelled elsewhere.
            if not (queue and queue.waiting and set(queue.done) == {label.key for label in labels}):
                queue = session.queues[labeller] = Queue(source, labeller, 1)
            pending, question = queue, source.question
        labels.sort(key=lambda label: label.created)
        pending.done = [label.key for label in labels]
        return LabelProgress(source, question, pending, labels)

    def criteria_store(self, run: Run) -> CriteriaStore:
        source = self._session(LabelTopic(run, "", grading=True)).source
        assert isinstance(source, CriteriaStore)
        return source

    def subject(self, run: Run, name: str) -> JudgedRun:
        source = self._session(LabelTopic(run, name, grading=False)).source
        assert isinstance(source, JudgedRun)
        return source

    def alignment(self, run: Run, name: str) -> Alignment:
        subject, session = self.subject(run, name), self.sessions[run.id, name, False]
        version = StoreBrowser(self._store).version(run)
        if session.aligned is None or session.aligned[0] != version:
            session.aligned = version, subject.alignment()
        return session.aligned[1]

    def refresh(self, run: Run) -> None:
        """Forget its trials if they have changed. A keystroke must not, as it would wait for a growing run."""
        trials = StoreBrowser(self._store).version(run).trials
        self.sessions = {key: each for key, each in self.sessions.items() if key[0] != run.id or each.trials == trials}

    @cached_property
    def _store(self) -> Store:
        return Store(self._folder, create=False)

    def _session(self, topic: LabelTopic) -> LabelSession:
        """It is made again whenever the wording may have changed."""
        key, run, store = (topic.run.id, topic.name, topic.grading), topic.run, self._store
        session, criteria = self.sessions.pop(key, None), Labels(store).criteria(run)
        if session is None or (session.source.run, session.criteria) != (run, criteria):
            trials = StoreBrowser(store).version(run).trials
            source = (
                criteria_store_of(store, run, self._model)
                if topic.grading
                else JudgedRun(store, run, topic.name, self._verdicts(run, trials))
            )
            session = LabelSession(trials, criteria, source)
        self.sessions = dict([*self.sessions.items(), (key, session)][-_KEPT:])
        return session

    def _verdicts(self, run: Run, trials: int) -> Verdicts | None:
        """Those that another topic has read of the same trials."""
        sources = (session.source for session in self.sessions.values() if session.trials == trials)
        return next((each.verdicts for each in sources if isinstance(each, JudgedRun) and each.run == run), None)
