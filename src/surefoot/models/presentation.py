"""How tools are shown to a model, and how its calls and their results are written.

Small models that cannot make native calls can often write one plain line, so this is a choice to be measured.
"""

import re
from collections.abc import Mapping
from typing import Any

from surefoot.models.tools import Tool
from surefoot.models.wire import Reply, ToolSpec
from surefoot.records import Message, ToolRequest, as_text


class NativeCalls:
    """The provider's own tool calling."""

    def instructions(self, tools: Mapping[str, Tool]) -> str:
        return ""

    def specs(self, tools: Mapping[str, Tool]) -> list[ToolSpec]:
        return [tool.spec for tool in tools.values()]

    def requests(self, reply: Reply, tools: Mapping[str, Tool]) -> tuple[ToolRequest, ...]:
        return reply.tool_requests

    def result(self, request: ToolRequest, text: str, failed: bool) -> Message:
        return Message("tool", f"error: {text}" if failed else text, answers=request.id, is_error=failed)

    def answer(self, reply: Reply) -> str:
        return reply.text.strip()


class LineCalls:
    """`name: arguments` to call a tool, and `answer: ...` to finish."""

    _LABEL = re.compile(r"^[ \t]*([\w.-]+):[ \t]*", re.M)

    def instructions(self, tools: Mapping[str, Tool]) -> str:
        lines = [
            f"{name}: {self._usage(tool)}  ({tool.description.partition(chr(10))[0]})" for name, tool in tools.items()
        ]
        return "\n".join(["Reply with one line, in one of these forms:", *lines, "answer: <your final answer>"])

    def _usage(self, tool: Tool) -> str:
        if len(tool.parameters) == 1:
            return f"<{next(iter(tool.parameters))}>"
        return "{" + ", ".join(f'"{name}": ...' for name in tool.parameters) + "}"

    def specs(self, tools: Mapping[str, Tool]) -> list[ToolSpec]:
        return []

    def requests(self, reply: Reply, tools: Mapping[str, Tool]) -> tuple[ToolRequest, ...]:
        # Only the first instruction counts: models often go on to imagine the result, and an answer to it.
        labels = [m for m in self._LABEL.finditer(reply.text) if m[1] in tools or m[1].lower() in ("answer", "result")]
        if not labels or labels[0][1] not in tools:
            return ()
        tool = tools[labels[0][1]]
        text = reply.text[labels[0].end() : labels[1].start() if len(labels) > 1 else None].strip()
        if len(tool.parameters) == 1:
            [(name, parameter)] = tool.parameters.items()
            if not re.match(rf'\{{\s*"{re.escape(name)}"', text):
                structured = parameter.schema.get("type") in ("array", "object") or "$ref" in parameter.schema
                text = f'{{"{name}": {text}}}' if structured else as_text({name: text})
        return (ToolRequest("", tool.name, text),)

    def result(self, request: ToolRequest, text: str, failed: bool) -> Message:
        return Message("user", f"{'error' if failed else 'result'}: {text}")

    def answer(self, reply: Reply) -> str:
        label = next((m for m in self._LABEL.finditer(reply.text) if m[1].lower() == "answer"), None)
        return reply.text[label.end() if label else 0 :].strip()


def as_markdown(value: Any) -> str:
    """Rows as a table, a mapping or a list as bullets."""
    if isinstance(value, list) and value and all(isinstance(row, dict) and row for row in value):
        columns = list(dict.fromkeys(key for row in value for key in row))
        rows = [columns, ["---"] * len(columns), *([row.get(column, "") for column in columns] for row in value)]
        return "\n".join("| " + " | ".join(_cell(cell) for cell in row) + " |" for row in rows)
    if isinstance(value, dict) and value:
        return "\n".join(f"- {key}:{_nested(item)}" for key, item in value.items())
    if isinstance(value, list) and value:
        return "\n".join(f"-{_nested(item)}" for item in value)
    return as_text(value)


def _cell(value: Any) -> str:
    return as_text(value).replace("|", "\\|").replace("\n", "<br>")


def _nested(value: Any) -> str:
    if isinstance(value, dict | list) and value:
        return "".join(f"\n  {line}" for line in as_markdown(value).splitlines())
    return f" {as_text(value)}"


CallStyle = NativeCalls | LineCalls
CALL_STYLES: dict[str, CallStyle] = {"native": NativeCalls(), "lines": LineCalls()}
RESULT_STYLES = {"json": as_text, "markdown": as_markdown}
