import pytest

from surefoot.errors import OptionError
from surefoot.files.options import Options, convert
from surefoot.monitor.options import MonitorOptions


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"crashes": None}, "it has no value. Write one of failed, unscored, or remove it."),
        ({"crashes": True}, 'unknown value "true". Choose from: failed, unscored.'),
        ({"redact": None}, "expected a list, got nothing. Give it a value, or remove it."),
    ],
)
def test_an_option_is_refused_in_the_words_of_its_file(given, message):
    with pytest.raises(OptionError) as refusal:
        convert(given, MonitorOptions)
    assert (str(refusal.value), list(refusal.value.path)) == (message, list(given))


def test_a_problem_is_not_blamed_on_a_later_key_that_is_also_wrong():
    class Agent(Options, frozen=True):
        params: dict[str, int]
        port: int

    with pytest.raises(OptionError, match="expected text, got a whole number") as raised:
        convert({"params": {1: 2}, "port": []}, Agent)
    assert raised.value.path == ("params",)
