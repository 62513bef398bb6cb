"""The analyst under `surefoot run`, with a scripted model that tries each tool and each lever of the interface."""

import json
import sqlite3

import pytest
from project import events, value
from provider import Say

from surefoot.analyst.shop import create_shop

GOLD = "SELECT city, COUNT(*) AS n FROM customers GROUP BY city"
TASK = {"input": "How many customers are in each city?", "expected": "done", "sql": GOLD, "database": "shop.db"}


@pytest.fixture
def suite(project, provider):
    create_shop(project.folder / "shop.db")

    def write(function="answer", graders=("exact",), **params):
        params = {"database": "shop.db"} | params
        agent = {"python": f"surefoot.analyst:{function}", "mode": "shared", "params": params}
        project.suite(agent=agent, provider=provider, tasks=[TASK], graders=list(graders))

    return write


def test_each_tool_works_and_is_graded_by_itself(project, provider, suite):
    calls = [
        ("search_catalogue", {"query": "customers by city"}),
        ("describe_table", {"table": "Customers"}),
        ("run_python", {"code": "print(1)"}),
        ("run_sql", {"query": "SELECT citty FROM customers"}),
        ("run_sql", {"query": "SELECT  citty FROM customers;"}),
        ("run_sql", {"query": "SELECT * FROM customers WHERE city = 'Atlantis'"}),
        ("run_sql", {"query": GOLD}),
        ("run_python", {"code": "print(sum(row['n'] for row in rows))"}),
        ("chart", {"kind": "bar", "x": "city", "y": "n", "title": "$<script>^"}),
        ("final_answer", {"answer": "done", "sql": "SELECT nothing", "confidence": 0.7}),
        ("final_answer", {"answer": "done", "sql": GOLD, "confidence": 0.7}),
    ]
    provider.script = lambda asked: Say(calls=[calls[len(asked.results)]])
    graders = [
        "exact",
        {"python": {"function": "surefoot.analyst.checks:found_tables", "step": "search_catalogue"}},
        {"python": {"function": "surefoot.analyst.checks:right_rows", "step": "query"}},
        {"exact": {"step": "run_python", "against": "sql"}},
        {"exact": {"step": "never_reached"}},
    ]
    suite(graders=graders, rows=2)
    profile = project.run()
    rates = {key: value(profile, key) for key in profile["metrics"] if key.startswith("step:") or key == "accuracy"}
    assert rates == {"accuracy": 1, "step:search_catalogue": 1, "step:query": 1, "step:run_python": 0}
    assert "Step run_python 0%" in " ".join(project.cli("report").out.split())

    search, described, early, wrong, again, empty, cut, total, chart, unrun = provider.asked[-1].results
    assert json.loads(search)[0]["table"] == "customers" and "city" in described and "run a query first" in early
    assert "city" in wrong.partition("failed.")[2] and "failed before" not in wrong and "failed before" in again
    assert "no row matched" in empty and len(json.loads(cut)["rows"]) == 2 and "do not count" in cut
    customers = sqlite3.connect(project.folder / "shop.db").execute("SELECT COUNT(*) FROM customers").fetchone()[0]
    assert int(total) == customers and json.loads(chart)["points"] > 2 and unrun.startswith("error")
    assert project.trials()[0]["confidence"] == 0.7
    assert "ask_user" not in provider.asked[0].body.decode() and "customers(" in provider.asked[0].body.decode()


def test_the_interface_is_as_the_parameters_say(project, provider, suite):
    def script(asked):
        if asked.json["model"] == "writer":
            return f"```sql\n{GOLD if len(asked.messages) > 2 else 'SELECT nope'}\n```"
        return "answer: done" if len(asked.messages) > 2 else "fetch: customers in each city"

    provider.script = script
    suite(
        calls="lines", results="markdown", schema="search", tools="write_sql", sql_model="acme/writer",
        names={"write_sql": "fetch"}, descriptions={"write_sql": "Get data."}, notes=["Cities are offices."],
    )  # fmt: skip
    assert value(project.run(), "accuracy") == 1
    system = provider.asked[0].messages[0]["content"]
    assert "fetch: <request>  (Get data.)" in system and "Cities are offices." in system and "customers" not in system
    assert "customers(" in provider.asked[1].messages[0]["content"]
    assert "| city | n |" in provider.asked[-1].messages[-1]["content"]
    assert [call["name"] for call in events(project.trials()[0], "tool_call")] == ["fetch", "run_sql", "run_sql"]


def test_five_thousand_tables_stay_out_of_the_prompt(project, provider, suite):
    with sqlite3.connect(project.folder / "shop.db") as database:
        database.executescript(f"BEGIN; {' '.join(f'CREATE TABLE log_{n} (at, what);' for n in range(5000))} COMMIT;")
    provider.script = lambda asked: Say(calls=[("cannot_answer", {"reason": "no"})])
    suite()
    project.run()
    system = provider.asked[0].messages[0]["content"]
    assert "customers(" in system and len(system) < 5000
    assert project.trials()[0]["output"] == "The data cannot answer this: no"
    suite("search", [{"python": "surefoot.analyst.checks:found_tables"}], top_k=1)
    assert value(project.run(), "score") == 1


def test_a_password_in_a_parameter_or_a_task_is_not_stored(project):
    url = "postgresql://ana:hunter two@db.example/shop"
    tasks = [{"input": "a", "expected": "ok", "database": url}]
    project.suite("def answer(input, database=None): return 'ok'", tasks=tasks)
    project.run("--param", f"database={url}")
    assert "agent.params.database" in project.refused("run", "--resume")
    assert project.run("--resume", "--repeats", 2, "--param", f"database={url}")["trials"]["passed"] == 2
    assert b"hunter" not in project.stored_bytes()


@pytest.mark.parametrize(
    ("params", "message"),
    [({"top_kk": 3}, 'Did you mean "top_k"'), ({"rows": "many"}, '"rows" is wrong'), ({"database": "no.db"}, "no.db")],
)
def test_a_mistake_in_the_parameters_is_refused_before_any_trial(project, provider, suite, params, message):
    suite(**params)
    assert message in project.refused("run") and not provider.asked
