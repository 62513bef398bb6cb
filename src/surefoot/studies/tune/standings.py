"""A race as its result shows it."""

import numpy as np

from surefoot.studies.tune.outcome import Candidate, key_of
from surefoot.studies.tune.race import Race, RacingCandidate

_BANDS = 5


def estimate(race: Race, racer: RacingCandidate) -> float | None:
    if racer.score is None or racer.fault == "crashed":
        return None
    value = max(race.sign * racer.mean, 0.0)
    return min(value, 1.0) if race.sign > 0 else value


def candidate(race: Race, racer: RacingCandidate, winner: RacingCandidate) -> Candidate:
    return Candidate(
        params=racer.config,
        origin=racer.origin,
        ending=racer.fault or ("unscored" if racer.score is None else "won" if racer is winner else "outscored"),
        trials=len(racer.trials),
        tasks=len({trial.task for trial in racer.trials}),
        score=racer.score,
        estimate=estimate(race, racer),
        cost_per_trial=racer.cost,
        reason=racer.reason,
    )


def importance(race: Race) -> dict[str, float]:
    """Omega squared: the share of variance between a parameter's values, less what any grouping would explain."""
    tried = [racer for racer in race.racers if estimate(race, racer) is not None]
    means, found = np.array([racer.mean for racer in tried]), {}
    for name in dict.fromkeys(name for racer in tried for name in racer.config):
        places = np.array([race.space.place(name, racer.config.get(name)) for racer in tried])
        bands = np.minimum(np.floor(places * _BANDS), _BANDS - 1).astype(str)
        labels = [key_of({name: racer.config.get(name)}) for racer in tried]
        _, groups, sizes = np.unique(np.where(np.isnan(places), labels, bands), return_inverse=True, return_counts=True)
        if 1 < len(sizes) < len(tried) and (total := means.var() * len(tried)) > 0:
            within = ((means - (np.bincount(groups, means) / sizes)[groups]) ** 2).sum()
            error = within / (len(tried) - len(sizes))
            found[name] = max(0.0, float((total - within - (len(sizes) - 1) * error) / (total + error)))
    return dict(sorted(found.items(), key=lambda item: -item[1]))
