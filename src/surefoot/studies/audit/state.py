"""State that survives from one trial to the next."""

import dataclasses

from surefoot.graders.answers import leaves
from surefoot.metrics.measure import count, some
from surefoot.runner.session import Session
from surefoot.studies.audit.findings import AuditCheck, AuditFinding
from surefoot.studies.audit.prober import probe
from surefoot.suite import Suite


async def surviving_state(session: Session, suite: Suite) -> tuple[list[AuditFinding], AuditCheck]:
    """One trial marks the state and the next, in the same process, looks for the marks."""
    if suite.settings.state is None:
        return [], AuditCheck("state", "the suite has none, and the agent's own memory is not examined", skipped=True)
    survivors: dict[str, list[str]] = {}
    examined = 0
    runtime = await session.start(dataclasses.replace(suite, graders=[]), 1, offline=True)
    for task in suite.tasks:
        before = [await probe(runtime, task, {"state": "look"}) for _ in range(3)]
        await probe(runtime, task, {"state": "mark"})
        after = await probe(runtime, task, {"state": "look"})
        examined += after.ending == "answered"
        # Sizes and not values, since a fresh state may well hold a time or a new id.
        first, second, third = (sum(1 for _ in leaves(record.state)) for record in before)
        if places := after.output or (["state, which grows"] if first < second < third else []):
            survivors[task] = places
    check = AuditCheck("state", f"marked, and set up again, on {count(examined, 'task')}", skipped=not examined)
    if not survivors:
        return [], check
    where = some(sorted({place for places in survivors.values() for place in places}))
    detail = f"What one trial does to the state is still there in the next: {where}."
    remedy = "Build the state afresh inside its function, with copy.deepcopy for anything shared."
    return [AuditFinding("surviving_state", list(survivors), detail, remedy)], check
