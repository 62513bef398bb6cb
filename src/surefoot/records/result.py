"""What every function of the API gives."""

from importlib import import_module


class Result:
    """Gives a frozen result a one-line repr, and a view in notebooks. Its fields are those of the command's JSON.

    The views are in a higher layer, which imports the results. So this is the one place that looks upwards.
    """

    __slots__ = ()

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {import_module('surefoot.report.views').headline(self)}>"

    def _repr_html_(self) -> str:
        return str(import_module("surefoot.report.views").notebook_html(self))
