"""Packing a record into bytes and back. Long messages and files are kept once by hash, and keys are removed."""

from collections.abc import Callable, Iterable, Iterator
from hashlib import blake2b

import msgspec
from msgspec.structs import force_setattr, replace

from surefoot.records import Message, ModelCall, Record, Summary
from surefoot.records.secrets import Secrets

_REPEATED = (
    "task", "usage", "tools", "offered", "marked", "untapped", "faults", "violations", "error", "overhead", "steps",
    "held", "unchecked", "writers", "blocked", "guard_retries", "call_match",
)  # fmt: skip
_REMEMBERED = 250_000
_LONG = 512
_POINTER, _ENCODED_POINTER = "\0", rb"\u0000"
_decode = msgspec.json.Decoder(Record).decode


def pack(record: Record, secrets: Secrets) -> tuple[bytes, dict[str, str]]:
    """The record's bytes, and the texts that they point to."""
    texts: dict[str, str] = {}

    def point(text: str) -> str:
        if len(text) < _LONG and not text.startswith(_POINTER):
            return text
        encoded = secrets.remove(msgspec.json.encode(text))
        digest = blake2b(encoded, digest_size=16).hexdigest()
        texts[digest] = encoded.decode()
        return _POINTER + digest

    return secrets.remove(msgspec.json.encode(_map_texts(record, point))), texts


def pack_whole(record: Record, secrets: Secrets) -> bytes:
    """With no text kept apart, so that deleting the record deletes all of it."""
    data = msgspec.json.encode(record)
    if _ENCODED_POINTER in data:
        data = msgspec.json.encode(_map_texts(record, lambda text: text.lstrip(_POINTER)))
    return secrets.remove(data)


def unpack(data: bytes, text: Callable[[str], str]) -> Record:
    def follow(value: str) -> str:
        return msgspec.json.decode(text(value[1:]), type=str) if value.startswith(_POINTER) else value

    return _map_texts(_decode(data), follow) if _ENCODED_POINTER in data else _decode(data)


def sharing(summaries: Iterable[Summary]) -> Iterator[Summary]:
    """Equal parts become one object, which is what lets a million summaries fit in memory."""
    seen: dict[object, object] = {}
    for summary in summaries:
        for name in _REPEATED:
            if value := getattr(summary, name):
                force_setattr(summary, name, seen.setdefault(value, value))
        if len(seen) > _REMEMBERED:
            seen.clear()
        yield summary


def _map_texts(record: Record, change: Callable[[str], str]) -> Record:
    def message(old: Message) -> Message:
        text = change(old.text)
        return old if text is old.text else replace(old, text=text)

    events = [
        replace(event, messages=tuple(map(message, event.messages))) if isinstance(event, ModelCall) else event
        for event in record.events
    ]
    return replace(record, events=tuple(events), files={name: change(text) for name, text in record.files.items()})
