"""Limits concurrent requests to a provider. A rate limit slows every trial, and the pace recovers afterwards.

As in TCP, the window is halved on a refusal and grows by one for each window's worth of successes.
"""

import asyncio
from collections import deque
from math import inf
from time import monotonic

from surefoot.models.clock import Clock

_CALM_SECONDS = 30.0  # without a refusal, after which the window doubles each round instead


class Throttle:
    def __init__(self, slots: int | None) -> None:
        self.successes = 0
        self._most = slots or inf
        self._window = self._most
        self._in_flight = 0
        self._waiting: deque[asyncio.Future[None]] = deque()
        self._paused_until = 0.0
        self._halved = -inf
        self._timer: asyncio.TimerHandle | None = None

    async def enter(self, clock: Clock, first: bool = False) -> float:
        """Wait for a place, at the head of the queue if `first`. Gives the time at which it was had."""
        if self._waiting or not self._has_room():
            turn: asyncio.Future[None] = asyncio.get_running_loop().create_future()
            (self._waiting.appendleft if first else self._waiting.append)(turn)
            self._admit()
            try:
                with clock.waiting():
                    await turn
            except asyncio.CancelledError:
                if not turn.cancelled():
                    self.leave()
                raise
        else:
            self._in_flight += 1
        return monotonic()

    def leave(self) -> None:
        self._in_flight -= 1
        if self._waiting:
            self._admit()

    def succeeded(self) -> None:
        self.successes += 1
        if self._window < self._most and self._waiting:
            calm = monotonic() - self._halved > _CALM_SECONDS
            self._window = min(self._most, self._window + (1 if calm else 1 / self._window))

    def refused(self, entered: float, wait: float) -> None:
        now = monotonic()
        self._paused_until = max(self._paused_until, now + wait)
        if entered > self._halved:  # requests sent before the last halving say nothing new
            self._window, self._halved = max(1.0, min(self._window, self._in_flight) / 2), now

    def _has_room(self) -> bool:
        return self._in_flight + 1 <= self._window and (not self._paused_until or monotonic() >= self._paused_until)

    def _admit(self) -> None:
        while self._waiting and self._has_room():
            if not (turn := self._waiting.popleft()).done():
                self._in_flight += 1
                turn.set_result(None)
        if self._waiting and (pause := self._paused_until - monotonic()) > 0:
            if self._timer is not None:
                self._timer.cancel()
            self._timer = asyncio.get_running_loop().call_later(pause, self._admit)
