"""What a gate that saw no rule broken did not try. A reader takes its pass to mean that the rules hold under faults."""

from collections import defaultdict
from collections.abc import Iterator

from surefoot.identity.changes import changes, differences
from surefoot.metrics.coverage import REPEATING
from surefoot.metrics.measure import some
from surefoot.records import Run
from surefoot.records.coverage import Coverage
from surefoot.store import Store
from surefoot.studies.stress.earlier import RESULT, SAME_AGENT

SAVE_CASES = "To hold the gate to the faults that break a rule, run `surefoot stress --save-cases`."


def _untried(coverage: Coverage) -> dict[str, list[str]]:
    """A tool that no fault can reach may write too."""
    return coverage.untried_at_writes | {tool: [*REPEATING] for tool in coverage.unreachable}


def left_open(coverage: Coverage) -> Iterator[str]:
    tools = defaultdict(list)
    for tool, kinds in _untried(coverage).items():
        tools[" or ".join(REPEATING[kind] for kind in kinds)].append(tool)
    return (f"breaking a rule after {faults} at {some(own)}, which no trial met" for faults, own in tools.items())


def caveat(store: Store, run: Run, coverage: Coverage) -> str:
    """For the verdict's own line: a breach that stress has seen, or else writes that met no fault which repeats one."""
    same = tuple(key for key in SAME_AGENT if key != "seed")
    for other in store.runs():
        found = [each for each in other.settings.get(RESULT, {}).get("weaknesses", ()) if each.get("rule")]
        if found and not any(changes(other, run)) and not any(differences(other.settings, run.settings, same)):
            rule, fault, at = (found[0][key] for key in ("rule", "fault", "at"))
            return f' But stress saw this version break "{rule}" under {fault} at {at}, in run {other.id}.'
    spared = [tool for tool, kinds in _untried(coverage).items() if len(kinds) == len(REPEATING)]
    return f" But this gate never tried a lost reply at {some(spared)}, which can make it run twice." * bool(spared)
