"""Retrieval in BEIR's layout: a file of judgments, with queries.jsonl beside it or in the folder above.

Name the judgments, such as `qrels/test.tsv`, with `queries.jsonl` beside them or in the folder above. The agent gets
the query, reads the corpus itself, and returns the ids of documents, best first, as in `examples/rag`. The grader is
`ndcg` at 10.

Scores can differ from BEIR's on sets such as ArguAna. Its evaluator drops a hit whose id is the query's. It also counts
0 for a query with only irrelevant documents, which is left out here.
"""

import math
from collections.abc import Iterator
from pathlib import Path

from surefoot.errors import InputError
from surefoot.files.rows import read_rows
from surefoot.records import Task
from surefoot.suite.recipes.base import Entry, TaskSource


def read(source: TaskSource) -> Iterator[tuple[str, Task]]:
    """A task for each query that has a relevant document."""
    firsts: dict[str, Entry] = {}
    grades: dict[str, dict[str, float]] = {}
    for entry in source.entries():
        query, document = entry.required("query-id").strip(), entry.required("corpus-id").strip()
        firsts.setdefault(query, entry)
        grade = _grade(entry)
        if grades.setdefault(query, {}).setdefault(document, grade) != grade:
            raise InputError(f'{entry.where}: query "{query}" has another score for "{document}" above. Keep one.')
    first = next(iter(firsts.values()))
    path = _queries_file(first)
    entries = (Entry(row, position, path, first.home) for position, row in enumerate(read_rows(path), 1))
    queries = {entry.required("_id").strip(): entry for entry in entries}
    relevant = {query: {id: grade for id, grade in given.items() if grade > 0} for query, given in grades.items()}
    if not any(relevant.values()):
        raise InputError(f"{first.where}: no score in this file is above 0, so nothing is relevant. Check the file.")
    for query, entry in firsts.items():
        if query not in queries:
            raise InputError(f'{entry.where}: there is no query "{query}" in {path}. Add it, or remove its rows.')
        if relevant[query]:
            yield entry.where, Task(id=query, input=queries[query].required("text"), expected=relevant[query])


def _grade(entry: Entry) -> float:
    text = entry.required("score")
    try:
        if math.isfinite(grade := float(text)):
            return grade
    except ValueError:
        pass
    raise InputError(f'{entry.where}: the score "{text[:40]}" is not a number. Write 1 for relevant and 0 for not.')


def _queries_file(entry: Entry) -> Path:
    folders = (entry.folder, entry.folder.absolute().parent)
    paths = (folder / name for folder in folders for name in ("queries.jsonl", "queries.jsonl.gz"))
    if path := next(filter(Path.is_file, paths), None):
        return path
    raise InputError(f"{entry.where}: there is no queries.jsonl in this file's folder or the one above. Put it there.")
