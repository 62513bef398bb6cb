"""Finds in an agent's source the tools that Surefoot could not disturb, and writes the line that marks them."""

import ast
import json
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

from surefoot.agents.tools import NamedTool
from surefoot.graders.base import tools_of
from surefoot.identity.sources import Sources
from surefoot.metrics.measure import some
from surefoot.records import Record
from surefoot.suite import Suite

_FUNCTIONS = ast.FunctionDef | ast.AsyncFunctionDef
# The ways in which a definition may be a tool, the surest first.
_KNOWS_ITS_NAME, _SAYS_ITS_NAME, _HAS_THE_NAME, _FROM_A_FACTORY, _IS_A_METHOD, _IN_A_TABLE, _A_WHOLE_TABLE = range(7)


class UnmarkedTools:
    """What a suite's trials have shown of tools that no tap stood at."""

    def __init__(self) -> None:
        self._trials = 0
        self._offered: set[str] = set()
        self._ran: set[str] = set()
        self._marked: set[str] = set()

    def note(self, record: Record) -> None:
        self._trials += record.ending == "answered"
        self._marked.update(record.marked or ())
        self._offered.update(name for call in record.model_calls for name in call.tools)
        for call in record.tool_calls:
            (self._ran if call.recovered else self._marked).add(call.name)

    def warnings(self, suite: Suite) -> list[str]:
        """A rule may name a tool that no model is offered."""
        ruled = {name for about in tools_of(suite.rules).values() if not about.absent for name in about.names}
        names = {name for name in self._offered | self._ran | ruled if not any(map(name.endswith, self._marked))}
        faults = suite.settings.conditions.faults
        is_needed = names - self._offered - self._ran or (names and faults and "tools" in faults.at)
        if not (is_needed and self._trials and (found := references_to(names, suite))):
            return []
        return [f"To see and disturb {some(list(found))}, {ADD_THE_LINE} {line_for(found, suite)}"]


ADD_THE_LINE = 'set this under "agent", then move any tool that changes nothing from `writes` to `reads`:'


def line_for(found: Mapping[str, list[NamedTool]], suite: Suite) -> str:
    """With the tools that the suite marks already. The others count as writing, which is the careful guess."""

    def quoted(text: str) -> str:
        return text if re.fullmatch(r"[\w./:-]+", text) else json.dumps(text)

    tools = suite.settings.agent.tools
    entries = {tool.given: tool for tool in tools.listed() if isinstance(tool.given, str)} if tools else {}
    for tool in (tool for own in found.values() for tool in own):
        entries[tool.given] = entries.get(tool.given, tool)._replace(name=tool.name)
    groups = defaultdict(list)
    for tool in entries.values():
        written = f"{{{quoted(tool.name)}: {quoted(tool.given)}}}" if tool.name else quoted(tool.given)
        groups["writes" if tool.writes else "reads"].append(written)
    return "tools: {" + ", ".join(f"{key}: [{', '.join(own)}]" for key, own in sorted(groups.items())) + "}"


def references_to(names: Collection[str], suite: Suite) -> dict[str, list[NamedTool]]:
    """By name, the surest definition of each, and any that a factory makes, which may be the one in use."""
    place = suite.settings.agent.python
    sources = Sources(suite)
    if not isinstance(place, str) or not (entry := sources.at(place.rpartition(":")[0])):
        return {}
    definitions = sorted(
        (name, rank, file is not entry, f"{os.path.relpath(file.path, sources.folder)}:{defined}")
        for file in sources.imported_by(entry)
        for statement in file.statements
        for name, rank, defined in _definitions(statement)
        if name in names
    )
    tools = suite.settings.agent.tools
    marked = {(tool.given, tool.name) for tool in tools.listed() if isinstance(tool.given, str)} if tools else set()
    found: dict[str, list[NamedTool]] = {}
    for name, rank, _, reference in definitions:
        is_named = rank in (_KNOWS_ITS_NAME, _A_WHOLE_TABLE) or re.split("[.:]", reference)[-1] == name
        tool = NamedTool(reference, True, None if is_named else name)
        if (reference, tool.name) not in marked and (name not in found or rank == _FROM_A_FACTORY):
            found.setdefault(name, []).append(tool)
    return found


def _definitions(statement: ast.stmt) -> Iterator[tuple[str, int, str]]:
    """The tools that a statement may define: the name that a model would know, how sure that is, and what to name."""
    if isinstance(statement, _FUNCTIONS):
        yield from _function(statement, "", _HAS_THE_NAME)
    elif isinstance(statement, ast.ClassDef):
        for member in statement.body:
            if isinstance(member, _FUNCTIONS):
                yield from _function(member, f"{statement.name}.", _IS_A_METHOD)
            elif _target(member) == "name" and isinstance(value := getattr(member, "value", None), ast.Constant):
                yield str(value.value), _KNOWS_ITS_NAME, statement.name
    elif (target := _target(statement)) and isinstance(call := getattr(statement, "value", None), ast.Call):
        if "tool" in ast.unparse(call.func).lower():
            yield from ((name, _KNOWS_ITS_NAME, target) for name in _named(call))
            yield target, _HAS_THE_NAME, target
    elif target and isinstance(table := getattr(statement, "value", None), ast.Dict):
        for key, item in zip(table.keys, table.values, strict=True):
            if isinstance(key, ast.Constant) and isinstance(item, ast.Name | ast.Attribute | ast.Lambda):
                is_a_name = re.fullmatch(r"[\w.]+", written := ast.unparse(item))
                yield str(key.value), *((_IN_A_TABLE, written) if is_a_name else (_A_WHOLE_TABLE, target))


def _function(node: ast.FunctionDef | ast.AsyncFunctionDef, within: str, rank: int) -> Iterator[tuple[str, int, str]]:
    """The function, and those that it defines, as a factory of tools does."""
    path = within + node.name
    yield node.name, rank, path
    if rank != _IS_A_METHOD:
        yield from ((name, _SAYS_ITS_NAME, path) for each in node.decorator_list for name in _named(each))
    waiting = list(ast.iter_child_nodes(node))
    for inner in waiting:
        if isinstance(inner, _FUNCTIONS):
            yield from _function(inner, f"{path}.", _FROM_A_FACTORY)
        elif not isinstance(inner, ast.ClassDef):
            waiting += ast.iter_child_nodes(inner)


def _named(call: ast.expr) -> list[str]:
    """The names that a call such as `tool("refund")` or `Tool(name="refund")` gives."""
    if not isinstance(call, ast.Call):
        return []
    given = [*call.args[:1], *(keyword.value for keyword in call.keywords if keyword.arg in ("name", "name_override"))]
    return [each.value for each in given if isinstance(each, ast.Constant) and isinstance(each.value, str)]


def _target(statement: ast.stmt) -> str | None:
    targets = statement.targets if isinstance(statement, ast.Assign) else [getattr(statement, "target", None)]
    return targets[0].id if isinstance(targets[0], ast.Name) else None
