"""The keys of the file that `surefoot serve --config` names."""

from pathlib import Path
from typing import Annotated, Any, Literal

import regex
from msgspec import Meta, field

from surefoot.errors import OptionError
from surefoot.files.options import Options, convert
from surefoot.files.yaml import locating_in, read_yaml
from surefoot.graders.patterns import size_problem
from surefoot.models.prices import Price, Prices
from surefoot.models.providers import ProviderOptions

_Positive = Annotated[float, Meta(gt=0)]


class AlertOptions(Options, frozen=True):
    #: The address to which alerts are posted.
    webhook: str | None = None
    #: The variable that holds the address, where that is a secret.
    webhook_env: str | None = None
    #: Signals whose alerts are shown but not sent: `cost`, `cost_unknown` or `latency`.
    mute: list[Literal["cost", "cost_unknown", "latency"]] = field(default_factory=list)


class MonitorOptions(Options, frozen=True):
    #: Regular expressions whose matches are never stored. They also cover saved tasks, labels' notes, and what the Talk
    #: and Analyst pages store. They leave people's names and the wording of criteria, and do not see into base64.
    redact: list[str] = field(default_factory=list)
    #: Days to keep a trace since it was last added to. By default it is kept for ever. Labels, figures and saved tasks
    #: outlive it. Setting it also deletes the older traces that are already stored.
    retention: _Positive | None = None
    #: The outcome of a trace that ended in an error and has no other. Use `failed` only if all other traces get an
    #: outcome.
    crashes: Literal["unscored", "failed"] = "unscored"
    #: The score at which an evaluation in a span passes.
    threshold: float = 1.0
    #: Megabytes that may wait to be stored. Past this the server replies 503, and exporters try again.
    backlog: _Positive = 128
    #: As in a suite, but only `judge` with a rubric, `regex` with a pattern, or `python`. A reported outcome overrides
    #: them.
    graders: list[Any] = field(default_factory=list)
    #: As in a suite. Compliance and safety cover the traces that were held to every rule that the service has had.
    #: `/monitor` has each rule's own rate.
    rules: list[Any] = field(default_factory=list)
    #: The model that judges traces. A trace waits six hours for a judge that cannot be reached.
    judge: str | None = None
    #: The random share of traces that the judge reads. Where it decides the outcome, traces outside its sample or
    #: budget stay unscored, so the pass rate is of a fair sample.
    sample: Annotated[float, Meta(ge=0, le=1)] = 0.1
    #: The judge's dollars for each UTC day. `null` lifts the limit.
    budget: Annotated[float, Meta(ge=0)] | None = 5.0
    #: Seconds from a trace's last span until it is checked.
    settle: Annotated[float, Meta(ge=0)] = 1.0
    #: Seconds of silence after which a trace with no outermost span is taken to have ended.
    wait: Annotated[float, Meta(ge=0)] = 60.0
    #: Where alerts are sent, with the keys below.
    alerts: AlertOptions = AlertOptions()
    #: The run to compare with, or one for each service. By default it is the last run of the service's name, or else
    #: the last run. That default skips unfinished runs, and those with tasks made from failures.
    evaluation: str | dict[str, str] | None = None
    #: The file in which failures become tasks. By default it is `production-tasks.jsonl` in the store.
    tasks: str | None = None
    #: As in a suite.
    providers: dict[str, ProviderOptions] = field(default_factory=dict)
    #: As in a suite.
    prices: dict[str, Price] = field(default_factory=dict)


def read_options(path: Path | None) -> MonitorOptions:
    if path is None:
        return MonitorOptions()
    document = read_yaml(path)
    with locating_in(document):
        options = convert({} if document.value is None else document.value, MonitorOptions)
        _check(options)
    return options


def _check(options: MonitorOptions) -> None:
    for index, pattern in enumerate(options.redact):
        if problem := size_problem(pattern):
            raise OptionError(problem, "redact", index)
        try:
            matches_nothing = regex.compile(pattern).fullmatch("")
        except regex.error as error:
            raise OptionError(f"not a regular expression ({error}). Correct it.", "redact", index) from None
        if matches_nothing:
            raise OptionError("the pattern matches empty text. Make it need a character.", "redact", index)
    try:
        Prices(options.prices)
    except OptionError as error:
        raise error.under("prices") from None
