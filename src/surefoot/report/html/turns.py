"""What a transcript says of each turn of a conversation, and how its screenshots fit a page."""

import base64
from collections.abc import Sequence
from typing import NamedTuple

from surefoot.records import UserTurn
from surefoot.records.steering import broken_by_turn

_FORMATS = {b"\xff\xd8\xff": "jpeg", b"\x89PNG": "png"}


class TurnView(NamedTuple):
    number: int
    repeated: bool  # its follow-up raises a requirement that an earlier one did
    broken: set[str]
    pictured: bool
    picture: str | None  # a data: URL, unless there was no room


def turn_views(turns: Sequence[UserTurn], room: int) -> list[TurnView]:
    """`room` is in bytes, for pictures. The last turns have first claim on it, since they show the finished work."""
    pictures = [next(filter(None, (_data_url(check.picture) for check in turn.checks)), None) for turn in turns]
    kept = list(pictures)
    for index in reversed(range(len(turns))):
        if (size := len(pictures[index] or "")) > room:
            kept[index] = None
        else:
            room -= size
    raised = [turn.raised for turn in turns]
    return [
        TurnView(at + 1, raised[at] is not None and raised[at] in raised[:at], broken, bool(pictures[at]), kept[at])
        for at, broken in enumerate(broken_by_turn(turns))
    ]


def _data_url(picture: bytes | None) -> str | None:
    kind = picture and next((name for start, name in _FORMATS.items() if picture.startswith(start)), None)
    return f"data:image/{kind};base64,{base64.b64encode(picture).decode()}" if picture and kind else None
