"""What people made of an agent's work: votes between two trials, and tries of a tool that it built."""

from typing import Any, Literal

from msgspec import Struct

Choice = Literal["left", "right", "tie"]


class VoteSide(Struct, frozen=True, order=True):
    """A baseline trial of a vote's task."""

    run: str  # its id
    repeat: int


class Vote(Struct, frozen=True, kw_only=True):
    task: str
    left: VoteSide
    right: VoteSide
    choice: Choice | None  # None withdraws this voter's vote on the pair
    voter: str
    created: float  # Unix time
    evidence: str = ""  # a digest of what was shown, if resuming a run could yet replace one of the trials

    @property
    def pair(self) -> tuple[str, VoteSide, VoteSide]:
        """The same whichever trial was on the left."""
        return self.task, min(self.left, self.right), max(self.left, self.right)


class Labelled(Struct, frozen=True):
    id: str
    label: Any  # the last that it was given
    right: bool
    seconds: float  # over all visits


class Try(Struct, frozen=True, kw_only=True):
    """One person's sitting with the tool that a baseline trial built."""

    id: str
    run: str
    task: str
    repeat: int
    person: str
    created: float
    items: tuple[Labelled, ...] = ()  # in the order first labelled
    preset: int = 0  # labels that the tool gave by itself and the person never changed, which are not among `items`
