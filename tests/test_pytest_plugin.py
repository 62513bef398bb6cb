"""The marker, through real pytest processes."""

import subprocess
import sys
from xml.etree import ElementTree

import pytest

HEAD = "import itertools, random, sys, time, unittest\nimport pytest, surefoot\ngate = pytest.mark.surefoot\n"
CASES = """
events = []
def every(n):
    return itertools.cycle([False] * (n - 1) + [True])

@pytest.fixture(scope="module")
def wide():
    events.append("wide")
@pytest.fixture
def fresh(wide, tmp_path):
    assert not list(tmp_path.iterdir())
    (tmp_path / "used").touch()
    yield []
    events.append("down")
@gate(accuracy=0.9)
def test_clean(fresh):
    fresh.append(1)
    assert fresh == [1]
def test_unmarked():
    events.append("once")
    assert events == ["wide", *["down"] * 45, "once"]

@gate(accuracy=0.5)
def test_bad(turn=itertools.count()):
    if next(turn) == 0:
        raise KeyError("rare")
    assert "common" == "failure"
@gate(accuracy=0.9, max_trials=50)
def test_near(bad=every(10)):
    assert not next(bad)
@gate(accuracy=0.9)
def test_outage():
    raise surefoot.ModelError("down", "server_error")
@gate(accuracy=0.9, max_trials=60)
def test_half_outage(bad=every(2)):
    if next(bad):
        raise surefoot.ModelError("down", "timeout")
@gate(accuracy=0.9)
def test_rejected():
    raise surefoot.ModelError("too long", "rejected")
@gate(accuracy=0.9)
def test_no_fixture(absent): pass
@pytest.fixture
def leaky():
    yield
    raise OSError("leak")
@gate(accuracy=0.9)
def test_teardown(leaky): pass
class Soft:
    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item, call):
        report = yield
        if call.when == "call" and vars(item).pop("soft", False):
            report.outcome, report.longrepr = "failed", "a soft check failed"
        return report
@pytest.fixture(scope="module")
def soft(pytestconfig):
    pytestconfig.pluginmanager.register(Soft())
@gate(accuracy=0.9)
def test_soft(soft, request, bad=every(2)):
    request.node.soft = next(bad)

@gate(accuracy=0.5)
class TestClass:
    def test_instance(self):
        assert not vars(self)
        self.used = True
    def test_skip(self):
        pytest.skip("no key")
    @pytest.mark.xfail(raises=AssertionError)
    def test_xfail(self):
        assert False
    @pytest.mark.xfail(strict=True)
    def test_xpass(self, bad=every(4)):
        assert not next(bad)
    @pytest.mark.timeout(0.5)
    def test_timeout(self, turn=itertools.count()):
        time.sleep(60 if next(turn) < 2 else 0)
    @pytest.mark.anyio
    @pytest.mark.parametrize("anyio_backend", ["asyncio"])
    async def test_async(self, anyio_backend, bad=every(5)):
        assert not next(bad)

@gate(accuracy=0.5)
class Old(unittest.TestCase):
    def test_unit(self, bad=every(5)):
        assert not hasattr(self, "used")
        self.used = True
        with self.subTest():
            self.assertFalse(next(bad))
    def test_subtest(self):
        with self.subTest():
            self.fail("no")
"""


def run(folder, source, *flags):
    (folder / "test_it.py").write_text(HEAD + source)
    command = [sys.executable, "-m", "pytest", "--strict-markers", "--junitxml=out.xml", "--basetemp=tmp", *flags]
    command += ["-pno:hypothesispytest", "-pno:langsmith_plugin"]  # slow to load
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=100)
    return done.returncode, done.stdout + done.stderr


def results(folder):
    found = {}
    for case in ElementTree.parse(folder / "out.xml").iter("testcase"):
        assert case.get("name") not in found
        state = next((child.tag for child in case if child.tag != "properties"), "passed")
        found[case.get("name")] = state, "".join(each.get("value") for each in case.iter("property"))
    return found


def test_each_test_gets_one_verdict(tmp_path):
    code, output = run(tmp_path, CASES, "-n1")
    expected = {
        "clean": ("passed", "45 of 45"),
        "unmarked": ("passed", ""),
        "bad": ("failure", "FAIL: accuracy is below 0.5"),
        "near": ("failure", "Raise max_trials"),
        "outage": ("failure", "No trial was scored. 5 unscored"),
        "half_outage": ("failure", "30 unscored"),
        "rejected": ("failure", "FAIL"),
        "no_fixture": ("error", "UNDECIDED"),
        "teardown": ("failure", "OSError: leak"),
        "soft": ("failure", "FAIL"),
        "instance": ("passed", "(1.000;"),
        "skip": ("skipped", ""),
        "xfail": ("skipped", "FAIL"),
        "xpass": ("failure", "PASS"),
        "timeout": ("passed", "(0."),
        "async[asyncio]": ("passed", "(0."),
        "unit": ("passed", "(0."),
        "subtest": ("failure", "FAIL"),
    }
    found = results(tmp_path)
    assert code == 1 and len(found) == len(expected), output
    for name, (state, words) in expected.items():
        assert found[f"test_{name}"][0] == state and words in found[f"test_{name}"][1], (name, output)
    assert "test_clean: PASS" in output and "'common' == 'failure'" in output and "KeyError: 'rare'" not in output


RETURNING = """
pytestmark = gate(accuracy=0.5)
async def later(): return True
def test_true(): return True
def test_false(): return False
def test_numpy():
    import numpy
    return numpy.float64(0.2) > 0.5
def test_score(): return 0.0
def test_pair(): return False, "wrong"
def test_coroutine(): return later()
def test_generator(): return (False for _ in "x")
async def test_never_awaited(): pass
@pytest.mark.anyio
@pytest.mark.parametrize("anyio_backend", ["asyncio"])
async def test_awaited(anyio_backend): return False
def test_late_skip(turn=itertools.count()):
    assert next(turn) > 1
    pytest.skip("no credit left")
def test_rare_skip(turn=itertools.count()):
    if next(turn) == 2: pytest.skip("busy")
@pytest.fixture
def tiring(turn=itertools.count()):
    if next(turn): pytest.skip("gone")
def test_skipping_fixture(tiring): assert False
class TestClass:
    def test_method(self): return False
class Old(unittest.IsolatedAsyncioTestCase):
    def test_unit(self): return False
    async def test_async_unit(self): return False
    async def test_sound_unit(self): pass
class Plain(unittest.TestCase):
    async def test_unit_never_awaited(self): pass
"""


def test_what_a_test_returns_counts_and_a_late_skip_hides_nothing(tmp_path):
    _, output = run(tmp_path, RETURNING)
    verdicts = {name[5:]: (state, said.partition(":")[0]) for name, (state, said) in results(tmp_path).items()}
    failing = ["false", "numpy", "awaited[asyncio]", "method", "unit", "async_unit", "never_awaited"]
    undecided = ["score", "pair", "coroutine", "generator", "late_skip", "skipping_fixture", "unit_never_awaited"]
    assert verdicts == (
        dict.fromkeys(["true", "rare_skip", "sound_unit"], ("passed", "PASS"))
        | dict.fromkeys(failing, ("failure", "FAIL"))
        | dict.fromkeys(undecided, ("failure", "UNDECIDED"))
    ), output
    assert "the test returned False" in output and "the test returned a float" in output


def test_planted_rates(tmp_path):
    source = """
draws = random.Random(1)
@gate(accuracy=0.7, max_trials=100)
@pytest.mark.parametrize("turn", range(5))
@pytest.mark.parametrize("rate", [0.3, 0.69, 0.95])
def test_rate(rate, turn):
    assert draws.random() < rate
"""
    run(tmp_path, source, "--tb=no")
    found = results(tmp_path)
    verdicts = {r: [found[f"test_rate[{r}-{n}]"][1].split(":")[0] for n in range(5)] for r in (0.3, 0.69, 0.95)}
    assert verdicts[0.3] == ["FAIL"] * 5 and verdicts[0.95] == ["PASS"] * 5
    assert verdicts[0.69].count("PASS") <= 1


@pytest.mark.parametrize(
    ("arguments", "words", "flags"),
    [
        ("accuracy=0.99", "even if all pass", ()),
        ("accuracy=90", "above 0 and below 1", ()),
        ("acuracy=0.9", 'Did you mean "accuracy"', ("-n1",)),
    ],
)
def test_a_bad_marker_stops_everything(tmp_path, arguments, words, flags):
    code, output = run(tmp_path, f"def test_a(): open('ran', 'w')\n@gate({arguments})\ndef test_b(): pass", *flags)
    assert code == (1 if flags else 4) and words in output and "test_it.py:5" in output
    assert "Traceback" not in output and not (tmp_path / "ran").exists()


@pytest.mark.parametrize(("error", "exit_code"), [("KeyboardInterrupt", 2), ("ValueError", 1)])
def test_stopping_tears_down_and_runs_no_more(tmp_path, error, exit_code):
    source = f"""
@pytest.fixture(scope="session")
def wide():
    yield
    open("down", "w").close()
@gate(accuracy=0.9)
def test_a(wide): raise {error}
def test_b(): open("ran", "w")
"""
    assert run(tmp_path, source, "-x")[0] == exit_code
    assert (tmp_path / "down").exists() and not (tmp_path / "ran").exists()


def test_it_costs_nothing_unused(tmp_path):
    source = """
def test_a():
    loaded = {name for name in sys.modules if name.startswith(("surefoot", "numpy", "msgspec"))}
    assert loaded == {"surefoot", "surefoot.pytest_plugin"}
"""
    code, output = run(tmp_path, source)
    assert code == 0, output
