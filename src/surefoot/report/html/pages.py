"""The template environment that every page shares."""

import base64
import hashlib
import json
import re
from functools import cache
from importlib.resources import files
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from surefoot.records import plain
from surefoot.report import alarms, compare, glossary, leaderboard, numbers, steering, taste, wording
from surefoot.report.explain import blame_text, composition, rare, replay
from surefoot.report.html import displays
from surefoot.report.text import one_line, safe_text

if TYPE_CHECKING:
    from jinja2 import Environment

_TRACEBACK_FOLDER = re.compile(r'(File ")(?:[A-Za-z]:)?[/\\][^"\n]{0,1000}[/\\]')


def render(template: str, **values: Any) -> str:
    return shared_environment().get_template(template).render(values)


@cache
def shared_environment() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined
    from markupsafe import Markup

    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    stylesheet = (files(__package__) / "templates" / "style.css").read_text(encoding="utf-8")
    digest = base64.b64encode(hashlib.sha256(stylesheet.encode()).digest()).decode()
    environment.globals.update(
        alarms=alarms,
        blame_text=blame_text,
        leaderboard=leaderboard,
        compare=compare,
        composition_text=composition,
        rare_text=rare,
        glossary=glossary,
        numbers=numbers,
        steering=steering,
        taste=taste,
        wording=wording,
        replay_text=replay,
        stylesheet=Markup(stylesheet),
        # Should escaping ever fail, the page can still run nothing, fetch nothing and take no other style.
        policy=f"default-src 'none'; style-src 'sha256-{digest}'; img-src data:; base-uri 'none'; form-action 'none'",
    )
    environment.filters.update(line=one_line, excerpt=excerpt, unrooted=unrooted, plain=plain, grouped="{:,}".format)
    environment.filters.update(fields=displays.fields)
    return environment


def excerpt(value: Any, limit: int) -> str:
    """Any JSON value as safe text. A long one keeps both its ends, since errors and answers come last."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    if not isinstance(value, str) and 80 < len(text) <= limit // 2:
        indented = json.dumps(value, ensure_ascii=False, default=str, indent=2)
        text = indented if len(indented) <= limit else text
    if len(text) > limit:
        tail = limit // 3
        text = f"{text[: limit - tail]}\n[… {len(text) - limit:,} characters left out …]\n{text[-tail:]}"
    return safe_text(text)


def unrooted(text: str, suite: str | None) -> str:
    """An error or a log without the suite's folder or those in a traceback, which name the user and the machine."""
    text = _TRACEBACK_FOLDER.sub(r"\1…/", text)
    folder = PurePath(suite or "").parent
    if folder.is_absolute() and folder.name:
        text = re.sub(rf"(?<![\w.-]){re.escape(str(folder))}(?![\w-])", "…", text)
    return text
