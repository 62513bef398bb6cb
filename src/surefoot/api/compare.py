"""`compare`."""

from surefoot.api.common import FilePath, RunName, checked, reading
from surefoot.api.saving import save_views
from surefoot.errors import InputError
from surefoot.studies.compare.compare import compare_runs
from surefoot.studies.compare.result import Comparison


@checked
def compare(
    old: RunName,
    new: RunName = "latest",
    *,
    metric: str = "accuracy",
    html: FilePath = None,
    markdown: FilePath = None,
    store: FilePath = None,
) -> Comparison:
    """Say whether the new run is better than the old on a metric, or worse, or whether the difference is noise."""
    with reading(store, old, new) as runs:
        if (id := runs[0].run.id) == runs[1].run.id:
            first, second = (name if isinstance(name, str) else runs[0].run.name for name in (old, new))
            raise InputError(
                f'"{first}" and "{second}" are the same run ({id}). Name two; `surefoot runs` lists their ids.'
            )
        comparison = compare_runs(runs[0], runs[1], metric)
        save_views(comparison, store, html, markdown, runs=runs)
        return comparison
