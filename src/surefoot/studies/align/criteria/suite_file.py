"""Putting the kept checks into a suite file. Only its `graders` change: the rest, comments too, stays as written."""

import io
import json
import os
import re
import shutil
import textwrap
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.nodes import ScalarNode, SequenceNode
from ruamel.yaml.scalarstring import LiteralScalarString

from surefoot.errors import InputError
from surefoot.files.text import read_text
from surefoot.files.yaml import MAX_YAML_BYTES, read_yaml
from surefoot.studies.align.criteria.propose import Spec
from surefoot.studies.align.criteria.selection import PREFIX
from surefoot.suite import load_suite


def check_target(path: Path, target: Path) -> None:
    if target.parent.resolve() != path.parent.resolve():
        raise InputError(f"{target}: a suite's paths are relative to it. Name a file beside {path}.")
    if target.resolve() != path.resolve() and target.exists():
        raise InputError(f"{target} exists already. Name a new file.")


def write_checks(path: Path, target: Path, kept: Mapping[str, Spec], dropped: Collection[str], judge: str) -> None:
    """`target` is replaced only by a whole suite that loads. `judge` is the model that the rubrics were tried with."""
    check_target(path, target)
    suite = load_suite(path, to_grade=True)
    old = list(suite.settings.graders) if suite.graders else []
    gone = {index for index, spec in enumerate(old) if _name(spec) in {PREFIX + name for name in (*kept, *dropped)}}
    new = [{kind: {"name": PREFIX + name} | spec[kind]} for name, spec in kept.items() for kind in spec]
    wanted = dict(suite.document.value) | {"graders": [s for i, s in enumerate(old) if i not in gone] + new}
    text = _with_graders(read_text(path, limit=MAX_YAML_BYTES).replace("\r\n", "\n"), wanted["graders"], gone, new)
    if any("judge" in spec for spec in new) and suite.settings.judge != judge:
        if suite.settings.judge:
            raise InputError(f"{path} now names another judge than {judge}. Run the command again to try that one.")
        wanted["judge"] = judge
        text = _with_key(text, "judge", judge)
    draft = path.with_name(f".{target.name}.{os.getpid()}")
    try:
        draft.write_text(text, encoding="utf-8", newline="\r\n" if b"\r\n" in path.read_bytes() else "\n")
        if not _reads_as(draft, wanted):
            items = _block(new, 2)
            raise InputError(f'{path} is laid out in a way that cannot be edited safely. Add to "graders":\n{items}')
        load_suite(draft, to_grade=True)
        shutil.copymode(path, draft)
        draft.replace(target.resolve())
    except OSError as error:
        raise InputError(f"{target}: cannot write the file ({error.strerror}). Name another with --output.") from None
    finally:
        draft.unlink(missing_ok=True)


def _reads_as(path: Path, wanted: dict[str, Any]) -> bool:
    try:
        return bool(read_yaml(path).value == wanted)
    except InputError:
        return False


def _name(spec: Any) -> Any:
    options = next(iter(spec.values())) if isinstance(spec, dict) else None
    return options.get("name") if isinstance(options, dict) else None


def _find(text: str, key: str) -> tuple[Any, Any]:
    root = YAML(typ="safe", pure=True).compose(text)
    return root, next((value for name, value in root.value if name.value == key), None)


def _with_key(text: str, key: str, value: Any) -> str:
    root, node = _find(text, key)
    if node is not None:
        return f"{text[: node.start_mark.index].rstrip(' ')} {json.dumps(value)}{text[node.end_mark.index :]}"
    if root.flow_style:
        at = root.start_mark.index + 1
        return f'{text[:at]}"{key}": {json.dumps(value)},{text[at:]}'
    return text + ("" if text.endswith("\n") else "\n") + _block({key: value}, root.start_mark.column)


def _with_graders(text: str, whole: list[Any], gone: set[int], new: list[Spec]) -> str:
    text += "" if text.endswith("\n") else "\n"
    root, node = _find(text, "graders")
    if node is None or root.flow_style:
        return _with_key(text, "graders", whole)
    if isinstance(node, SequenceNode) and not node.flow_style:
        spans = [(text.rfind("\n", 0, item.start_mark.index) + 1, _end(text, item)) for item in node.value]
        dash_line, at = text[text.rfind("\n", 0, node.start_mark.index) + 1 :], spans[-1][1]
        text = text[:at] + _block(new, len(dash_line) - len(dash_line.lstrip(" "))) + text[at:]
        for start, end in (spans[index] for index in sorted(gone, reverse=True)):
            text = text[:start] + text[end:]
        return text
    # A list in brackets becomes one item a line, which code needs to be readable.
    start, end, at = node.start_mark.index, node.end_mark.index, _end(text, node)
    between = text[start:end]
    for leaf in reversed(_leaves(node)):
        between = between[: leaf.start_mark.index - start] + between[leaf.end_mark.index - start :]
    margin = root.start_mark.column + 2
    comments = "".join(f"{' ' * margin}{comment}\n" for comment in re.findall("#.*", between))
    return text[:start].rstrip(" ") + text[end:at] + comments + _block(whole, margin) + text[at:]


def _leaves(node: Any) -> list[Any]:
    if isinstance(node, ScalarNode):
        return [node]
    children = node.value if isinstance(node, SequenceNode) else [part for pair in node.value for part in pair]
    return [leaf for child in children for leaf in _leaves(child)]


def _end(text: str, node: Any) -> int:
    """Just past the last line of a value, and before any comment that follows it."""
    while not isinstance(node, ScalarNode) and not node.flow_style:
        node = node.value[-1] if isinstance(node, SequenceNode) else node.value[-1][1]
    return text.index("\n", len(text[: node.end_mark.index].rstrip())) + 1


def _block(value: Any, margin: int) -> str:
    yaml, out = YAML(), io.StringIO()
    yaml.width = 100_000
    yaml.indent(mapping=2, sequence=2 if isinstance(value, list) else 4, offset=0 if isinstance(value, list) else 2)
    if value:
        yaml.dump(_readable(value), out)
    return textwrap.indent(out.getvalue(), " " * margin, lambda line: line != "\n")


def _readable(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _readable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_readable(item) for item in value]
    lines = isinstance(value, str) and "\n" in value and value.replace("\n", "").isprintable()
    return LiteralScalarString(value) if lines else value
