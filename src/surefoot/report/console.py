"""The console that results are printed on."""

from collections.abc import Iterable, Iterator

import rich.console
from rich.console import ConsoleOptions, RenderableType
from rich.segment import Segment


class Console(rich.console.Console):
    """Rich pads table rows and wrapped lines with spaces. In a file or a pipe, this one leaves them off."""

    def render(self, renderable: RenderableType, options: ConsoleOptions | None = None) -> Iterable[Segment]:
        segments = super().render(renderable, options)
        return segments if self.is_terminal else _unpadded(segments)


def _unpadded(segments: Iterable[Segment]) -> Iterator[Segment]:
    spaces = 0
    for segment in segments:
        lines = segment.text.split("\n")
        text = "\n".join([*(line.rstrip(" ") for line in lines[:-1]), lines[-1]])
        body = text.rstrip(" ")
        if body:
            yield segment._replace(text=body if body.startswith("\n") else " " * spaces + body)
            spaces = 0
        spaces += len(text) - len(body)
    if spaces:
        yield Segment(" " * spaces)
