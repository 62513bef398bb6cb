"""What Surefoot could see of a run. Seeing nothing go wrong means something only where it was looking."""

from msgspec import Struct


class RuleTools(Struct, frozen=True, omit_defaults=True):
    """The tools that a rule is about, and so must be seen for it to be checked. With no names, any tool will do."""

    names: tuple[str, ...] = ()
    required: tuple[str, ...] = ()  # of the names, those that must be called: not seeing them looks like a breach
    absent: bool = False  # the agent is meant not to have them


class UnseenTool(Struct, frozen=True, omit_defaults=True):
    """Why a rule could not be checked in any trial."""

    rule: str
    tool: str | None  # None if the rule is about any tool, and none was seen
    nearest: str | None = None  # among the tools that were seen
    required: bool = False  # the rule demands a call of it, so what looked like a breach may be none


class Coverage(Struct, frozen=True, kw_only=True):
    #: Whether any were seen. Without them cost and tokens are null, and if the suite names a model, figures under
    #: faults are partial
    model_calls: bool = False
    offered: list[str] = []  # tools that a model was offered
    marked: list[str] = []  # tools marked in the suite or the code, or listed by a tapped MCP server
    #: Tools that were called. A rule on a tool that was not offered, marked or called is unchecked, and safety is null
    called: list[str] = []
    blocked: list[str] = []  # tools of which a guard stopped a call
    lists_tools: bool = True  # false for a log that shows only the calls made
    can_mark: bool = True  # false for a command or a server, whose tools the suite cannot mark
    built_in_tools: bool = False  # whether it has a preset's tools, which nobody can mark
    #: Tools that ran but were seen only in model traffic. Figures under faults are then partial, and pass no threshold.
    #: Mark the tools, or set `at: [model]`
    unreachable: list[str] = []
    faulted: list[str] = []  # where faults were delivered: tools, and "(model)"
    #: Each such `rule`, its `tool` and the `nearest` real name. No gate passes, unless it ignores rules
    unchecked_rules: list[UnseenTool] = []
    #: Repeats that called no model, and passed or answered as a trial of the same task that did. Repeats are not
    #: independent if these are at least 2 trials and 10% of the undisturbed ones, and tasks' first trials did call the
    #: model. Then accuracy stays, but `pass^k`, consistency, cost, time and figures under faults are null, and no gate
    #: passes
    cached_trials: int = 0
    #: Repeats that found their own task in the provider's prompt cache. Cost metrics price their tokens as in the
    #: task's first trial, while the bill is what was paid
    cached_prompts: int = 0
    #: For each tool that ran and may write, those of `lost_reply`, `late_commit` and `redelivery` that no trial met
    #: there. They can make a write happen twice, so rules that were kept say nothing of them
    untried_at_writes: dict[str, list[str]] = {}

    @property
    def independent(self) -> bool:
        return not self.cached_trials
