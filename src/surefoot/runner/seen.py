"""What a command's trials have shown so far, and the warnings that follow from it."""

from collections.abc import Sequence
from difflib import get_close_matches

from surefoot.graders import Rule
from surefoot.records import Record

_REMEDY = "Mark each tool with @surefoot.tool, or tap its MCP server."


class Seen:
    def __init__(self, rules: Sequence[Rule]) -> None:
        self.traffic = False  # of a model or an MCP server, in any trial
        self.only_in_traffic: set[str] = set()  # tools that faults were meant for and could not reach
        self.bad_confidence: str | None = None
        self.no_confidence: str | None = None  # why it could not be asked for
        self._rules = rules
        self._tools: set[str] = set()
        self._checked_rules = False

    def graded(self, record: Record) -> None:
        if self._rules:
            self._checked_rules = True
            self._tools.update(name for call in record.tool_calls for name in (call.name, call.alias) if name)
            self._tools.update(name for call in record.model_calls for name in call.tools)

    def warnings(self) -> list[str]:
        found = []
        if self.only_in_traffic:
            names = ", ".join(f'"{name}"' for name in sorted(self.only_in_traffic)[:8])
            found.append(f"Tool faults are not applicable to {names}, seen only in model traffic. {_REMEDY}")
        if self._checked_rules and not self._tools and any(rule.tools() for rule in self._rules):
            found.append(
                "No tool was ever seen called or offered, so the rules about tools prove nothing if the agent has "
                f"tools that Surefoot cannot see. {_REMEDY}"
            )
        for rule in self._rules:
            for name in set(rule.tools()) - self._tools:
                if near := get_close_matches(name, self._tools, n=1, cutoff=0.88):
                    found.append(
                        f'The rule "{rule.name}" is about "{name}", which was never seen. Is "{near[0]}" meant?'
                    )
        if self.no_confidence is not None:
            found.append(f"Asking for confidence failed ({self.no_confidence}).")
        if self.bad_confidence is not None:
            found.append(
                f"The agent stated a confidence of {self.bad_confidence}, which was ignored. State one from 0 to 1."
            )
        return found
