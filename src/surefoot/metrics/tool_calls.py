"""The calls made against the calls expected, over scored baseline trials whose task lists them.

tool_call_precision = expected calls that were made / calls made
tool_call_recall    = expected calls that were made / calls expected
"""

import numpy as np

from surefoot.metrics.measure import Measure, unmeasured
from surefoot.metrics.table import TrialTable
from surefoot.stats import Floats, pooled

KEYS = ("tool_call_precision", "tool_call_recall")


def tool_call_measures(table: TrialTable) -> dict[str, Measure]:
    listed = table.mask(trial.call_match is not None for trial in table.trials)
    used = listed & table.scored
    if not used.any():
        hint = "give tasks expected_calls, and mark the agent's tools with @surefoot.tool"
        return dict.fromkeys(KEYS, unmeasured("no scored baseline trial has expected calls to check", hint))
    matched, expected = np.array([trial.call_match or (0, 0) for trial in table.trials], dtype=float).T
    made = np.maximum(table.numbers(trial.tool_calls or len(trial.tools) for trial in table.trials), matched)
    # An unscored trial could have made as many calls as were expected, right or wrong.
    unknown = table.per_task(np.maximum(made, expected), listed & ~used), table.per_task(expected, listed & ~used)

    def share(of: Floats, doubt: Floats, absent: Measure) -> Measure:
        if not of[used].any():
            return absent
        return Measure(pooled(table.per_task(matched, used), table.per_task(of, used), doubt), note=table.unscored_note)

    no_calls = unmeasured("no tool was called in those trials", "see tool_call_recall for the calls that were missed")
    none_due = unmeasured("the tasks expect no calls", "list at least one call under expected_calls")
    return dict(zip(KEYS, (share(made, unknown[0], no_calls), share(expected, unknown[1], none_due)), strict=True))
