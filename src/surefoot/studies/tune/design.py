"""What is settled before spending: the split, the proposer, and the holdout's share of the budget."""

import hashlib
import math
from collections.abc import Sequence
from importlib.util import find_spec
from statistics import NormalDist
from typing import Literal

from surefoot.errors import InputError, OptionError, missing_extra
from surefoot.metrics.catalogue import is_pass_rate
from surefoot.records import CONDITIONS, Condition
from surefoot.stats.power import FEWEST_DIFFERING, Z_LEVEL, repeats_needed
from surefoot.studies.tune.objective import conditions_needed, fewest_repeats
from surefoot.studies.tune.outcome import Config, SearchDesign
from surefoot.studies.tune.space import Space
from surefoot.suite.tune import TuneOptions

FIRST_TASKS = 8
MOST_CANDIDATES = 600  # the surrogate's work grows with the cube of this
_GAIN = 0.1
_BETWEEN, _WITHIN = 0.02, 0.4  # variances assumed: of the tasks' true gains, and of two trials of one task
_MOST_REPEATS = 10
_SWEEPS = 100  # without max_trials, the search stops at this many passes over its tasks


def split(tasks: Sequence[str], share: float, seed: int) -> tuple[list[str], list[str]]:
    """Search tasks in racing order, and held-out ones. By hash, so that adding tasks moves few across."""
    order = sorted(set(tasks), key=lambda task: hashlib.sha256(f"{seed}:{task}".encode()).digest())
    kept = len(order) - round(len(order) * share)
    return order[:kept], sorted(order[kept:])


def conditions_for(options: TuneOptions, available: Sequence[Condition]) -> tuple[Condition, ...]:
    needed: set[Condition] = {"baseline"}
    for key in (options.objective, *options.constraints):
        for condition in conditions_needed(key, available):
            if condition not in available:
                raise OptionError(f"{key} needs trials under {condition}. Add it to the suite's conditions.", "tune")
            needed.add(condition)
    return tuple(condition for condition in CONDITIONS if condition in needed)


def holdout_repeats(options: TuneOptions, tasks: int, conditions: int, trials: int) -> int:
    """Enough to confirm a gain of 10 points, within a third of the budget."""
    fewest = fewest_repeats(options)
    wanted = fewest * (repeats_needed(_GAIN, _BETWEEN, _WITHIN, tasks) or _MOST_REPEATS)
    return max(fewest, min(wanted, max(_MOST_REPEATS, 2 * fewest), trials // (3 * 2 * tasks * conditions)))


def design(
    options: TuneOptions,
    tasks: Sequence[str],
    seed: int,
    repeats: int,
    room: int,
    *,
    entries: Sequence[Config] = (),
    conditions: Sequence[Condition] = (),
) -> SearchDesign:
    options.check()
    space = Space(options.parameters)
    if not (space.all or entries or options.strategies or options.tools):
        raise OptionError("the space is empty. Add a parameter, such as `top_k: {min: 1, max: 20}`.", "tune", "space")
    searched, held = split(tasks, options.holdout, seed)
    if len(held) < FEWEST_DIFFERING or len(searched) < 2:
        raise OptionError(
            f"this holds out {len(held)} of {len(tasks)} tasks, but a gain can only be confirmed on "
            f"{FEWEST_DIFFERING} or more, and the search needs 2. Add tasks, or change holdout.",
            *("tune", "holdout"),
        )
    used, fewest, grid = conditions_for(options, conditions), fewest_repeats(options), space.grid()
    proposer = _proposer(options, space, grid)
    size = len(grid) if grid is not None and (space.discrete or proposer == "grid") else None
    sweep = len(searched) * len(used)
    room = min(room, options.max_trials or room)
    first = min(FIRST_TASKS, len(searched)) * len(used) * fewest
    if room < (least := 2 * len(held) * len(used) * fewest + (4 + len(entries)) * first):
        raise InputError(
            f"The budget allows {room:,} trials, and the smallest search with its holdout needs {least:,}. "
            "Raise --max-trials or the budget."
        )
    times = holdout_repeats(options, len(held), len(used), room)
    reserved = 2 * len(held) * len(used) * times
    most = room if options.max_trials else _SWEEPS * sweep * fewest
    if size is not None and not space.texts:
        most = min(most, (size + len(entries) + 1) * sweep * max(repeats, fewest))
    return SearchDesign(
        search_tasks=searched,
        holdout_tasks=held,
        conditions=used,
        configurations=size,
        proposer=proposer,
        trials=min(room, most + reserved),
        holdout_repeats=times,
        holdout_trials=reserved,
        power=power(options, len(held), times),
    )


def power(options: TuneOptions, tasks: int, repeats: int) -> float | None:
    if not is_pass_rate(options.objective):
        return None
    spread = _BETWEEN + _WITHIN * fewest_repeats(TuneOptions(objective=options.objective)) / repeats
    return NormalDist().cdf((_GAIN * math.sqrt(tasks) - Z_LEVEL * math.sqrt(spread + _GAIN**2)) / math.sqrt(spread))


def _proposer(options: TuneOptions, space: Space, grid: list[Config] | None) -> Literal["grid", "random", "optuna"]:
    small, installed = grid is not None and len(grid) <= MOST_CANDIDATES, find_spec("optuna") is not None
    if options.proposer == "auto":
        return "grid" if small and space.discrete else "optuna" if installed else "random"
    if options.proposer == "grid" and not small:
        message = f"the grid has over {MOST_CANDIDATES} configurations. Give ranges a step, or use random or optuna."
        raise OptionError(message, "tune", "proposer")
    if options.proposer == "optuna" and not installed:
        raise missing_extra("tune", "The optuna proposer")
    return options.proposer
