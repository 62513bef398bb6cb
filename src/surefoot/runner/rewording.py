"""The input of each trial under `prompts`: the task's own paraphrases, else a model's, else surface edits."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

from surefoot.conditions.prompts import paraphrase_prompt, prose_of, read_paraphrases, surface_edit, with_prose
from surefoot.conditions.seeds import derive
from surefoot.errors import InputError
from surefoot.files.rows import read_rows
from surefoot.models.client import ModelClient
from surefoot.models.query import Query
from surefoot.records import Rewording, Task, Usage
from surefoot.suite import Suite

_SURFACE_VARIANTS = 10
_MOST_PARAPHRASES = 5


class Wording(NamedTuple):
    input: Any
    kind: Rewording | None = None  # None if it is unchanged
    number: int | None = None


class Rewordings:
    """Gives each trial its reworded input, and keeps a model's paraphrases in a file."""

    def __init__(self, suite: Suite) -> None:
        self._suite = suite
        self._options = options = suite.settings.conditions.prompts
        self._file = suite.folder / options.file if options and options.model else None
        self._saved: dict[str, list[str]] = {}  # by the text that they reword, so that an edited task gets new ones
        if self._file is not None and self._file.exists():
            for row in read_rows(self._file):
                original, texts = row.values.get("original"), row.values.get("paraphrases")
                if not (
                    isinstance(original, str) and isinstance(texts, list) and all(isinstance(t, str) for t in texts)
                ):
                    raise InputError(
                        f'{row.where}: expected "original" and a list of "paraphrases". Mend or delete the line.'
                    )
                self._saved[original] = texts

    def unwritten(self) -> dict[str, Task]:
        """The texts that the model has yet to reword, each with a task that has it."""
        if self._file is None:
            return {}
        texts = {prose_of(task.input): task for task in self._suite.tasks.values() if not task.paraphrases}
        return {text: task for text, task in texts.items() if text is not None and text not in self._saved}

    async def write(self, text: str, task: Task, model_client: ModelClient, spent: Callable[[Usage], None]) -> None:
        assert self._options and self._options.model and self._file
        prompt = paraphrase_prompt(text, min(self._options.repeats, _MOST_PARAPHRASES))
        reply = await model_client.ask(self._options.model, Query(None, list(prompt)), spent)
        self._saved[text] = read_paraphrases(reply.text, text)
        line = json.dumps({"id": task.id, "original": text, "paraphrases": self._saved[text]}, ensure_ascii=False)
        try:
            with self._file.open("a+b") as file:
                file.seek(max(0, file.tell() - 1))
                file.write((b"" if file.read(1) in (b"", b"\n") else b"\n") + line.encode() + b"\n")
        except OSError as error:
            raise InputError(f"{self._file}: cannot save paraphrases ({error.strerror}). Name another file.") from None

    def of(self, task: Task, repeat: int) -> Wording:
        kind: Rewording
        if task.paraphrases:
            kind, number = "task file", repeat % len(task.paraphrases)
            input = task.paraphrases[number]
            if isinstance(input, str) and not isinstance(task.input, str) and prose_of(task.input) is not None:
                input = with_prose(task.input, input)
        elif self._saved and (saved := self._saved.get(prose_of(task.input) or "")):
            kind, number = "model", repeat % len(saved)
            input = with_prose(task.input, saved[number])
        else:
            kind, number = "surface edits", repeat % _SURFACE_VARIANTS
            input = surface_edit(task.input, derive(self._suite.settings.seed, task.id, "prompts", number))
        return Wording(input) if input == task.input else Wording(input, kind, number)
