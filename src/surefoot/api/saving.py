"""Writing results to files."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, TextIO, cast

from surefoot.api.common import FilePath, reading
from surefoot.errors import InputError
from surefoot.records.result import Result
from surefoot.report import views
from surefoot.studies.stored import StoredRun


def save_views(
    result: Result,
    store: FilePath,
    html: FilePath = None,
    markdown: FilePath = None,
    junit: FilePath = None,
    runs: Sequence[StoredRun] = (),
) -> None:
    """A page shows transcripts, from `runs` if the caller has them open, and else from the store."""
    if html:
        sides = [getattr(result, side, result) for side in ("old", "new")]  # a comparison is about two runs
        about = list(dict.fromkeys(side.run for side in sides if hasattr(side, "run")))
        with nullcontext(runs) if runs or not about else reading(store, *about) as stored:
            write_text(html, views.page(result, *stored))
    if junit:
        from surefoot.report.gate import gate_junit

        write_text(junit, gate_junit(cast(Any, result)))
    if markdown:
        write_text(markdown, views.markdown(result))


def write_text(path: Path | str, text: str) -> None:
    with writing(Path(path)) as file:
        file.write(text)


@contextmanager
def writing(path: Path) -> Iterator[TextIO]:
    """A file that is replaced only once it has been written whole."""
    direct = path.exists() and not path.is_file()  # such as /dev/stdout
    draft = path if direct else path.with_name(f".{path.name}.{os.getpid()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("w", encoding="utf-8", newline="") as file:
            yield file
        if not direct:
            draft.replace(path)
    except OSError as error:
        raise InputError(f"{path}: cannot write the file ({error.strerror}). Name another.") from None
    finally:
        if not direct and draft.exists():
            draft.unlink()
