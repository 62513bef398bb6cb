"""The candidates' final standings, for the result."""

import numpy as np

from surefoot.studies.tune.outcome import Candidate, key_of
from surefoot.studies.tune.race import Race, RacingCandidate

_BANDS = 5


def estimate(race: Race, contender: RacingCandidate) -> float | None:
    if contender.score is None or contender.fault == "crashed":
        return None
    value = max(race.sign * contender.mean, 0.0)
    return min(value, 1.0) if race.sign > 0 else value


def candidate(race: Race, contender: RacingCandidate, winner: RacingCandidate) -> Candidate:
    return Candidate(
        params=contender.config,
        origin=contender.origin,
        ending=contender.fault
        or ("unscored" if contender.score is None else "won" if contender is winner else "outscored"),
        trials=len(contender.trials),
        tasks=len({trial.task for trial in contender.trials}),
        score=contender.score,
        estimate=estimate(race, contender),
        cost_per_trial=contender.cost,
        reason=contender.reason,
    )


def importance(race: Race) -> dict[str, float]:
    """Omega squared: the share of variance between a parameter's values, less what any grouping would explain."""
    tried = [contender for contender in race.contenders if estimate(race, contender) is not None]
    means, found = np.array([contender.mean for contender in tried]), {}
    for name in dict.fromkeys(name for contender in tried for name in contender.config):
        places = np.array([race.space.place(name, contender.config.get(name)) for contender in tried])
        bands = np.minimum(np.floor(places * _BANDS), _BANDS - 1).astype(str)
        labels = [key_of({name: contender.config.get(name)}) for contender in tried]
        _, groups, sizes = np.unique(np.where(np.isnan(places), labels, bands), return_inverse=True, return_counts=True)
        if 1 < len(sizes) < len(tried) and (total := means.var() * len(tried)) > 0:
            within = ((means - (np.bincount(groups, means) / sizes)[groups]) ** 2).sum()
            error = within / (len(tried) - len(sizes))
            found[name] = max(0.0, float((total - within - (len(sizes) - 1) * error) / (total + error)))
    return dict(sorted(found.items(), key=lambda item: -item[1]))
