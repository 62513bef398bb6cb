"""`plan`."""

from collections.abc import Mapping, Sequence

from surefoot.api.common import FilePath, RunName, checked, name_of
from surefoot.errors import InputError, require_counts
from surefoot.store import Store
from surefoot.studies.plan import Needs, assumptions, needs_of
from surefoot.studies.stored import read_run

_SMALLEST = 1e-9


@checked
def plan(
    run: RunName | None = None,
    *,
    failure_rate: float | Sequence[float] = (),
    difference: float | Sequence[float] = (),
    assume: Mapping[str, float] | None = None,
    concurrency: int | None = None,
    store: FilePath = None,
) -> Needs:
    """Say how many trials, dollars and hours it takes to rule out a failure rate, or to tell a difference.

    The accuracy, cost, seconds and tasks come from `assume` and from a pilot `run`, by default the latest.
    """
    require_counts(1, concurrency=concurrency)
    rates, differences = ([own] if isinstance(own, int | float) else own for own in (failure_rate, difference))
    for flag, shares in {"--failure-rate": rates, "--difference": differences}.items():
        for share in shares:
            if not _SMALLEST <= share <= 1 - _SMALLEST:
                raise InputError(f"{flag} {share:g}: give a share between 0 and 1, such as 0.05 for 5%.")
    with Store(store, create=False) as opened:
        has_pilot = run or (not assume and any(stored.source in ("run", "import") for stored in opened.runs()))
        pilot = read_run(opened, opened.find(name_of(run or "latest"))) if has_pilot else None
    return needs_of(assumptions(pilot, assume or {}, concurrency), rates, differences)
