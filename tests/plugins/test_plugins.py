"""Plugins from a separate package and from files beside the suite, through the real command line."""

import json
import os
import shutil
import threading
import tomllib
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from dask_cluster import dask_cluster
from jsonschema import Draft202012Validator
from project import KEY, events, value

PACKAGE = Path(__file__).with_name("acme-plugins")
SOURCE = (PACKAGE / "acme_plugins.py").read_text()

AGENT = """
import surefoot

@surefoot.tool(writes=False)
def order():
    return {"status": "sent"}

@surefoot.tool
def refund(amount):
    return "paid"

async def answer(input, trial):
    seen = []
    for _ in range(4):
        try:
            seen += ["stale"] * (order()["status"] != "sent")
        except PermissionError:
            seen.append("forbidden")
        try:
            seen += ["stale"] * ("cannot help" in (await trial.model.chat(input)).text)
        except surefoot.ModelError as error:
            assert error.status == 403
            seen.append("forbidden")
    if trial.task_id == "t0" and not seen:
        refund(500)
    return " ".join(["ok", *seen])
"""


def install(site, version=None, more=None):
    """What an installer leaves in site-packages, from the package's own pyproject.toml. Gives a PYTHONPATH."""
    meta = tomllib.loads((PACKAGE / "pyproject.toml").read_text())["project"]
    shutil.rmtree(site, ignore_errors=True)
    (info := site / f"acme_plugins-{version or meta['version']}.dist-info").mkdir(parents=True)
    shutil.copy(PACKAGE / "acme_plugins.py", site)
    (info / "METADATA").write_text(
        f"Metadata-Version: 2.1\nName: {meta['name']}\nVersion: {version or meta['version']}\n"
    )
    groups = meta["entry-points"] | (more or {})
    lines = [line for group, own in groups.items() for line in (f"[{group}]", *map(" = ".join, own.items()))]
    (info / "entry_points.txt").write_text("\n".join(lines))
    return os.pathsep.join(filter(None, [str(site), os.environ.get("PYTHONPATH")]))


@pytest.fixture
def site(project, tmp_path_factory):
    site = tmp_path_factory.mktemp("python") / "site-packages"
    project.env["PYTHONPATH"] = install(site)
    return site


@pytest.fixture
def acme():
    """A provider with a format of its own, which notes each request."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            sent = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.asked.append((self.path, self.headers["Acme-Key"], sent))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b'{"text": "ok", "read": 7, "wrote": 2}')

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def write_suite(project, acme, *, local=False, code=AGENT, **keys):
    """With one plugin of each kind: installed, or from a file beside the suite."""
    names = ["word_limit", "refund_cap", "stale", "forbidden", "acme"]
    if local:
        project.write("plugins.py", SOURCE)
        names = [f"plugins.py:{name}" for name in ("WordLimit", "RefundCap", "Stale", "Forbidden", "Acme")]
    own = {
        "graders": [{names[0]: {"most": 1}}],
        "rules": [{names[1]: {"dollars": 100}, "severity": "high"}],
        "conditions": {"faults": {"rate": 0.2, "repeats": 3, "kinds": names[2:4]}},
        "providers": {"acme": {"base_url": acme.url, "key_env": "ACME_KEY", "format": names[4]}},
    }
    project.suite(code, provider=acme, **own | keys)


def outcomes(project):
    return [(t["task"], t["condition"], t["repeat"], t["outcome"], t["output"]) for t in project.trials()]


def test_a_package_adds_one_of_each_and_its_runs_outlive_it(project, site, acme, mode):
    write_suite(project, acme, mode=mode)
    profile, trials = project.run(), project.trials()
    calls = [(call["type"], call["fault"]) for t in trials for call in t["events"] if call.get("fault")]
    assert len(set(calls)) == 4  # both kinds, at both places
    seen = Counter(word for trial in trials for word in trial["output"].split()[1:])
    assert seen == Counter(kind for _, kind in calls) and seen.total() == profile["faults"]["delivered"]
    assert all((trial["outcome"] == "passed") == (trial["output"] == "ok") for trial in trials)
    assert {kind: own["delivered"] for kind, own in profile["recovery_by_kind"].items()} == seen
    faulted = [trial["outcome"] == "passed" for trial in trials if trial["condition"] == "faults"]
    assert value(profile, "fault_robustness") == pytest.approx(sum(faulted) / len(faulted)) and not all(faulted)
    assert [(v["rule"], v["severity"], v["detail"]) for v in trials[0]["violations"]] == [
        ("refund_cap", "high", "refunded $500")
    ]
    assert ("/models/big/generate", KEY, {"turns": [["user", "Please handle case 0"]]}) in acme.asked
    assert profile["usage"]["input_tokens"] == 7 * len(acme.asked) and KEY.encode() not in project.stored_bytes()

    if mode == "worker":
        explained = project.cli("explain", "--replay", "--allow-writes", "--fault-rate", 0.01, "--json").json
        fewest = [
            fault for replay in explained["replays"]["replayed"] for fault in (replay["faults"] or {}).get("fewest", ())
        ]
        assert fewest and {fault["kind"] for fault in fewest} <= {"stale", "forbidden"}
        schema = Draft202012Validator(project.cli("schema").json)
        schema.validate(json.loads((project.folder / "surefoot.yaml").read_text()))
        install(site, "1.1")
        assert "acme_plugins.py:version changed" in project.refused("run", "--resume")
        return
    shutil.rmtree(site)
    assert project.cli("report", "--json", "--html", "report.html").json["metrics"] == profile["metrics"]
    assert project.trials() == trials and "refund_cap" in project.cli("explain").out
    assert "install that package" in project.refused("explain", "--fault-rate", 0.01)
    assert "surefoot.yaml, line" in project.refused("run")


def test_installing_plugins_changes_no_suites_faults(project, provider, tmp_path_factory):
    project.suite(AGENT.replace("assert error.status == 403", "pass"), provider=provider, conditions={"faults": {}})

    def drawn():
        project.run()
        return [[(f["kind"], f.get("tool"), f.get("number")) for f in events(t, "fault")] for t in project.trials()]

    before = drawn()
    project.env["PYTHONPATH"] = install(tmp_path_factory.mktemp("python") / "site-packages")
    assert drawn() == before and any(before)


def test_plugins_run_on_a_cluster_and_a_missing_one_is_named(project, site, acme, tmp_path_factory):
    theirs = tmp_path_factory.mktemp("worker") / "site-packages"
    theirs.mkdir()
    variables = {"ACME_KEY": KEY, "PYTHONPATH": project.env["PYTHONPATH"].replace(str(site), str(theirs))}
    with dask_cluster(tmp_path_factory.mktemp("cluster"), variables) as (address, _):
        write_suite(project, acme, local=True)
        project.run()
        here = outcomes(project)
        project.run("--cluster", address)
        assert outcomes(project) == here and {outcome for *_, outcome, _ in here} == {"passed", "failed"}
        write_suite(project, acme)
        message = project.refused("run", "--cluster", address)
        assert "worker" in message and 'unknown fault kind "stale"' in message and "install that package" in message
        install(theirs)
        project.run("--cluster", address)
        assert outcomes(project) == here


def test_an_importer_is_detected_by_itself_and_in_a_folder(project, site):
    project.write("logs/monday.acme", "ACME\na|ok|yes\na|bad|no\nb|ok|yes\nb|ok|yes\n")
    for path in ("logs", "logs/monday.acme"):
        assert value(project.cli("import", path, "--json").json["runs"][0], "accuracy") == 0.75
    assert [trial["output"] for trial in project.trials()] == ["yes", "no", "yes", "yes"]
    assert 'Did you mean "acme"' in project.refused("import", "logs", "--format", "acmee")


def test_an_importer_that_fails_stores_nothing_and_an_edited_one_reads_again(project):
    project.write("a.acme", "ACME\na|ok|yes\n")
    command = ("import", "a.acme", "--format", "plugins.py:AcmeLog")
    for row, words in [
        ("1 / 0", "ZeroDivisionError"),
        ("exit(0)", "SystemExit"),
        ("[task]", "returned list"),
        ("{'task': task, 'passed': True}", 'trial 1: unknown key "passed"'),
        ("{'task': task, 'outcome': 'pass'}", 'outcome: unknown value "pass"'),
        ("{'task': task, 'confidence': 80}", "from 0 to 1"),
    ]:
        project.write("plugins.py", SOURCE.replace('yield {"task"', f'yield {row}  # {{"task"'))
        assert words in project.refused(*command)
    assert not project.stored_bytes()
    for source, accuracy in ((SOURCE, 1), (SOURCE.replace('== "ok"', '== "good"'), 0)):
        project.write("plugins.py", source)
        assert value(project.cli(*command, "--json").json["runs"][0], "accuracy") == accuracy


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("graders:\n  - plugins.py:WordLimit:\n      most: few", "line 5 (graders.plugins.py:WordLimit.most): exp"),
        ("graders:\n  - plugins.py:WordLimit: {mots: 1}", 'unknown key "mots". Did you mean "most"?'),
        ("graders: [plugins.py:Stale]", "not a subclass of surefoot.extend.GraderPlugin"),
        ("graders: [plugins.py:helper]", 'write "python: plugins.py:helper"'),
        ("graders: [plugins.py:GraderPlugin]", 'has no method "grade"'),
        ("graders: [plugins.py:Named]", 'has an option "name"'),
        ("graders: [plugins.py:Untyped]", "could not take its options (NameError"),
        ("graders: [broken.py:Any]", "could not be imported: ZeroDivisionError"),
        ("graders: [zzz]", "Choose from: exact, "),
        ("rules:\n  - plugins.py:RefundCap:", 'line 4 (rules.plugins.py:RefundCap): "dollars" is missing'),
        ("rules:\n  - plugins.py:RefundCap: 5", "Choose from: dollars"),
        ("conditions: {faults: {kinds: [plugins.py:FaultPlugin]}}", "must define one of"),
        ("conditions: {faults: {kinds: [plugins.py:Okay]}}", "status from 400 to 599"),
        ("providers: {acme: {format: plugins.py:Acne}}", 'line 3 (providers.acme.format): plugins.py has no "Acne"'),
    ],
)  # fmt: skip
def test_a_mistake_gets_one_message_with_its_place(project, keys, words):
    more = """
def helper(task, record): return True
class Named(WordLimit): name: str = ""
class Untyped(WordLimit): most: "Missing" = 1
class Okay(FaultPlugin): model_error = (200, "fine")
"""
    project.write("plugins.py", SOURCE + more)
    project.write("broken.py", "1 / 0")
    project.write("surefoot.yaml", f"tasks: [{{input: a, expected: a}}]\nagent: plugins.py:helper\n{keys}\n")
    assert words in project.refused("run")


@pytest.mark.parametrize(
    ("entries", "words"),
    [
        ({"exact": "acme_plugins:WordLimit"}, 'names its grader "exact", as Surefoot itself does'),
        ({"word_limit": "acme_gone:WordLimit"}, "could not be imported from acme_gone:WordLimit (ModuleNotFoundError"),
    ],
)
def test_a_broken_package_is_named_and_does_not_stop_suites_that_do_not_use_it(project, site, entries, words):
    install(site, more={"surefoot.graders": entries})
    project.suite("def answer(input): return 'ok'", graders=["word_limit"], tasks=1)
    assert words in project.refused("run")
    project.suite(tasks=1)
    assert value(project.run(), "accuracy") == 1


def test_a_check_that_crashes_hangs_or_returns_rubbish_gives_no_verdict(project):
    code = """
        import os, re
        from surefoot.extend import GraderPlugin, RulePlugin

        def misbehave(self, task, record):
            ways = [lambda: 1 / 0, lambda: re.match("(a+)+$", "a" * 60 + "b"), lambda: None, lambda: os._exit(0)]
            return ways[int(task.id[1])]()

        class Grader(GraderPlugin):
            grade = misbehave

        class Rule(RulePlugin):
            reads_tool_calls = False
            check = misbehave
    """
    project.write("checks.py", code)
    checks = {"graders": [{"checks.py:Grader": {"seconds": 1}}], "rules": [{"checks.py:Rule": None, "seconds": 1}]}
    project.suite("def answer(input): return 'ok'", tasks=4, concurrency=1, **checks)
    project.run(code=None)
    for trial, words in zip(
        project.trials(), ["ZeroDivision", "took over 1 s", "returned None", "process"], strict=True
    ):
        assert trial["outcome"] == "unscored" and words in trial["grades"][0]["reason"]
        assert words in trial["unchecked"][0]["reason"]


def test_a_rule_is_not_kept_where_no_tool_call_could_be_seen(project):
    project.write("plugins.py", SOURCE)
    project.suite(agent={"command": "echo ok"}, tasks=1, rules=[{"plugins.py:RefundCap": {"dollars": 1}}])
    project.run(code=None)
    assert "were not recorded" in project.trials()[0]["unchecked"][0]["reason"]


MISBEHAVING = """
import os, time, surefoot
from surefoot.extend import FaultPlugin

@surefoot.tool(writes=False)
def get(way):
    return way

class Bad(FaultPlugin):
    def tool_result(self, way):
        return eval(way)

async def answer(input):
    try:
        get(input)
    except BaseException:
        pass
    return "ok"
"""


def test_a_fault_that_misbehaves_is_never_the_agents_doing(project, mode):
    ways = {"1 / 0": "ZeroDivisionError", "None": "returned NoneType", "exit()": "SystemExit"}
    if mode == "worker":  # the agent's time runs out first, or its process dies
        ways |= dict.fromkeys(["time.sleep(60)", "os._exit(1)"], "ended inside the fault kind")
    else:
        ways["time.sleep(60)"] = "did not return in 5 seconds"
    tasks = [{"id": str(n), "input": way, "expected": "ok"} for n, way in enumerate(ways)]
    faults = {"faults": {"rate": 1, "repeats": 1, "kinds": ["agent.py:Bad"]}}
    project.suite(MISBEHAVING, tasks=tasks, mode=mode, conditions=faults, limits={"seconds": 2}, concurrency=1)
    project.run(code=None)
    for trial, words in zip(project.trials()[len(ways) :], ways.values(), strict=True):
        assert (trial["outcome"], trial["ending"]) == ("unscored", "harness") and words in trial["error"]


def test_a_fault_raises_the_agents_own_exception_class(project):
    code = """
        import surefoot
        from surefoot.extend import FaultPlugin

        class Closed(Exception): pass

        class Shut(FaultPlugin):
            def tool_error(self):
                return Closed()

        def answer(input):
            try:
                return surefoot.tool(lambda: "open")()
            except Closed:
                return "ok"
    """
    project.suite(code, conditions={"faults": {"rate": 1, "kinds": ["agent.py:Shut"]}})
    assert value(project.run(), "accuracy:faults") == 1


def test_a_wire_format_serves_an_openai_client_streamed_or_not(project, acme):
    code = """
        import openai

        def answer(input, trial):
            asked = {"model": "big", "messages": [{"role": "user", "content": input}], "stream": bool(trial.repeat)}
            reply = openai.OpenAI().chat.completions.create(**asked)
            if trial.repeat:
                return "".join(chunk.choices[0].delta.content or "" for chunk in reply)
            return reply.choices[0].message.content
    """
    write_suite(
        project, acme, local=True, code=code, graders=["exact"], rules=[], conditions={}, repeats=2, concurrency=1
    )
    profile = project.run()
    assert value(profile, "accuracy") == 1 and profile["usage"]["input_tokens"] == 7 * 6


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [('body["read"]', 'body["red"]', "KeyError"), ('return {"turns"', 'return 1, {"turns"', "returned tuple")],
)
def test_a_wire_format_that_fails_leaves_trials_unscored_and_stops_the_run(project, acme, old, new, words):
    write_suite(project, acme, local=True, code=AGENT.replace("assert error.status == 403", "pass"))
    project.write("plugins.py", SOURCE.replace(old, new))
    assert words in " ".join(project.cli("run", code=4).out.split())
    assert {trial["outcome"] for trial in project.trials()} == {"unscored"}


def test_an_edit_to_a_local_plugin_is_seen(project, acme):
    write_suite(project, acme, local=True)
    first = project.run()["run"]
    project.write("plugins.py", SOURCE.replace("<= self.most", "<= self.most + 9"))
    assert "plugins.py:WordLimit changed" in project.refused("gate", "--against", first)
    assert value(project.run("--resume"), "accuracy:faults") == 1  # graded again
    project.write("plugins.py", SOURCE.replace('"pending"', '"lost"'))
    assert "the fault plugin plugins.py:Stale changed" in project.refused("run", "--resume")


def test_a_gate_does_not_compare_versions_under_different_faults(project, acme):
    write_suite(project, acme, local=True, rules=[], tasks=4)
    shutil.copytree(project.folder, old := project.folder / "old")
    for source, compared in ((SOURCE, True), (SOURCE.replace('"pending"', '"sent"'), False)):
        project.write("plugins.py", source)
        done = project.cli("gate", "--against", old / "surefoot.yaml", "--max-trials", 40, "--json", code=None)
        assert any(check["key"] == "accuracy:faults" for check in done.json["checks"]) == compared
