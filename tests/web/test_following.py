"""Following a run, and reading all of it, through the pages in a real browser and across a restart of the server."""

import re
import shlex

from playwright.sync_api import expect
from project import until
from stored_runs import save, trials

from surefoot.records import Message, ModelCall, Record, ToolCall, Violation
from surefoot.store import Store
from surefoot.web.pages import render

SLOW = {"timeout": 60_000}
AGENT = """
import os, time

def answer(input, trial):
    number = int(input.split()[-1])
    while number >= 30 and not os.path.exists(f"go{number}"):
        open(f"at{number}", "w").close()
        time.sleep(0.02)
    return "ok" if number < 30 else "no"
"""


def restarted(server, served):
    server.stop()
    return served("--port", server.url.rpartition(":")[2])


def test_a_page_follows_a_run_that_is_killed_and_resumed_and_keeps_the_readers_place(project, served, page):
    project.suite(AGENT, tasks=32, concurrency=1, name="shop")
    running = project.start("run")
    try:
        server = served()
        until((project.folder / "at30").exists)
        page.goto(f"{server.url}/runs/shop")
        expect(page.locator("#run-status")).to_contain_text("This run is unfinished, at 30 of 32 trials", **SLOW)
        expect(page.locator(".tile .figure").first).to_have_text("100%", **SLOW)
        assert "abandoned" not in page.content()

        page.set_viewport_size({"width": 900, "height": 400})
        page.get_by_role("link", name="Trials", exact=True).click()
        page.wait_for_load_state()
        box = page.get_by_role("searchbox").first
        box.fill("half a wo")
        page.evaluate("scrollTo(0, 900)")
        row = page.locator("tbody tr", has_text="t20")
        top = row.bounding_box()["y"]
        project.write("go30", "")
        expect(page.locator("tbody tr").first).to_contain_text("t30", **SLOW)  # a failure goes to the top
        expect(box).to_be_focused()
        expect(box).to_have_value("half a wo")
        assert abs(row.bounding_box()["y"] - top) < 2

        server.stop()
        expect(page.locator("#offline")).to_be_visible(**SLOW)
    finally:
        running.kill()
        running.wait()
        project.write("go31", "")
        running.communicate()
    server = served("--port", server.url.rpartition(":")[2])
    expect(page.locator("#run-state")).to_have_text("stopped", **SLOW)
    expect(page.locator("#offline")).to_be_hidden()
    command = page.locator("#run-status code").inner_text()
    for path in ("", "/runs/shop", "/runs/shop/trial?task=t1", "/runs/shop/explain", "/runs/shop/label"):
        assert command in server.request(path or "/").text, path

    project.cli(*shlex.split(command)[1:])
    expect(page.locator("#run-state")).to_have_text("finished", **SLOW)
    expect(page.locator("#run-status")).to_be_empty()
    expect(page.locator(".grid tbody tr")).to_have_count(32, **SLOW)
    expect(box).to_have_value("half a wo")


def test_a_trial_too_long_for_its_page_keeps_the_call_that_broke_a_rule_and_opens_whole(project, served, page):
    code = """
    import surefoot

    @surefoot.tool(writes=False)
    def read(path: str) -> str:
        "Read."
        return "x " * 4000 + f"inside {path}" + " x" * 4000 if path == "file200" else "." * (9000 * (path < "file4"))

    def answer(input, trial):
        for number in range(500):
            read("secret" if number == 250 else f"file{number}")
        return "ok"
    """
    project.suite(code, tasks=1, rules=[{"name": "private", "never_arguments": "secret"}], limits={"tool_calls": 600})
    project.run(code=None)
    server = served()
    page.goto(f"{server.url}/runs/latest")
    page.get_by_role("link", name="Open this trial").click(**SLOW)
    page.get_by_role("link", name="Go to it").click()
    expect(page.locator(".breach")).to_be_in_viewport()
    expect(page.locator(".breach")).to_contain_text("secret")
    expect(page.locator(".gap")).to_have_text(["100 events left out.", "99 events left out."])
    restarted(server, served)
    page.get_by_role("link", name="Open all of it").click()
    expect(page.locator(".breach")).to_be_visible()
    assert "left out" not in page.content()
    page.get_by_text("100 more events").click()
    expect(page.get_by_text("inside file200")).to_be_visible()


def test_a_tie_says_why_its_comparison_differs_and_that_leads_to_where_two_trials_diverge(project, served, page):
    long = "suites/customer-support/refunds/" * 4 + "{}" + "/eu/returning-customer" * 4

    def run(passing, city):
        def record(n):
            events = (
                ModelCall(model="m", reply=Message("assistant", "Let me look.")),
                ToolCall(name="ship", arguments={"order": 7, "city": city, "fast": True}),
            )
            return Record(task=long.format(n), outcome="passed" if n < passing else "failed", events=events)

        return [record(n) for n in range(30)]

    with Store(project.folder / ".surefoot") as store:
        save(store, "a", run(20, "Paris"))
        save(store, "b", run(13, "Porto"))
        save(store, "c", run(17, "Paris"), source="run", planned=60)
        save(store, "d", run(16, "Paris"))
    server = served()
    page.goto(f"{server.url}/leaderboard?run=a&run=b&run=c&run=d")
    expect(page.locator("h1")).to_have_text("1 run is unfinished. All 4 runs are tied for the best accuracy.", **SLOW)
    expect(page.locator("#run-status")).to_contain_text("c is unfinished, at 30 of 60 trials")
    expect(page.locator("#pairs")).to_contain_text("A pair can be tied here and differ in its own comparison")
    row = page.locator("#pairs tr", has_text="+23")
    expect(row).to_contain_text("tied")
    restarted(server, served)
    row.get_by_role("link").click()
    expect(page.locator("#ranked")).to_contain_text('has these two runs tied, and this page says "better"', **SLOW)
    assert page.locator(".task .name").all_inner_texts() == [long.format(n) for n in range(13, 20)]
    page.locator(".task summary").first.click()
    expect(page.locator(".divergence")).to_contain_text("They diverge at event 2. The difference is in the arguments.")
    expect(page.locator("mark")).to_have_text(["Porto", "Paris"])
    expect(page.locator(".sides .diverges")).to_contain_text(["Porto", "Paris"])
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_comparison_shows_the_trial_that_it_quotes_every_task_and_keeps_open_folds(project, served, page):
    def broke(task, repeat):
        said = (Violation("no", "high", f"in {task}, repeat {repeat}"),)
        return Record(task=task, repeat=repeat, outcome="failed", violations=said)

    with Store(project.folder / ".surefoot") as store:
        save(store, "old", trials(70, tasks=70))
        odd = [broke("only new", 0), broke("t9", 1), broke("t10", 0)]
        new = save(store, "new", [each for each in trials(0, tasks=70) if each.task != "t10"] + odd)
    page.goto(f"{served().url}/compare?old=old&new=new")
    expect(page.locator(".task")).to_have_count(50, **SLOW)
    page.get_by_role("link", name="Show every task").click()
    expect(page.locator(".task")).to_have_count(70, **SLOW)
    quoted = page.locator("#rules code").inner_text()
    page.get_by_text("Read the two trials").click()
    expect(page.locator("#rules .sides")).to_contain_text(quoted)
    with Store(project.folder / ".surefoot") as store:
        store.save_trial(new.run, Record(task="t0", outcome="passed"), new.tasks["t0"])
    expect(page.locator(".task")).to_have_count(69, **SLOW)
    expect(page.locator("#rules .sides")).to_be_visible()


def test_only_a_page_that_does_not_follow_its_run_asks_to_be_reloaded(project, served, page):
    with Store(project.folder / ".surefoot") as store:
        for name in ("old", "new"):
            save(store, name, trials(2, tasks=4))
    server = served()
    # No page is behind for long enough to look at, so each is given the banner as the server draws it.
    banner = re.search(r'<p class="card alert stale".*?</p>', render("app.html", path="/", stale=True), re.S)[0]
    for address, said in [("/runs/new", "will appear here"), ("/preferences?run=old&run=new", "Reload")]:
        page.goto(server.url + address)
        expect(page.locator("h1").first).not_to_contain_text("Reading", **SLOW)
        text = page.evaluate(
            """(banner) => {
                const nav = document.querySelector("nav.sections");
                nav.insertAdjacentHTML("beforebegin", banner);
                return nav.previousElementSibling.innerText;
            }""",
            banner,
        )
        assert [words for words in ("will appear here", "Reload") if words in text] == [said]
