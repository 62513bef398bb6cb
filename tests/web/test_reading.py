"""The app's reading pages, in a real browser."""

from playwright.sync_api import expect
from stored_runs import save, trials

from surefoot.records import Record, Task, Violation
from surefoot.store import Store

MARKUP = "</pre><script>document.title='ran'</script><img src=x onerror=alert(1)>"
ODD_ID = '../<b id="ran">a&b=c #?%2F é</b>'
AGENT = """
import os, time, surefoot

@surefoot.tool(writes=False)
def look(text: str) -> str:
    "Look."
    return text

def answer(input, trial, good=False):
    while input == "wait" and not os.path.exists("go"):
        time.sleep(0.02)
    return look(input) if "script" in input and not good else "ok"
"""


def inert(page):
    return page.locator("main script, main img, #ran").count() == 0 and page.title() != "ran"


def test_a_run_appears_as_it_goes_and_leads_to_a_failing_transcript_whose_markup_is_text(project, served, page):
    tasks = [{"id": id, "input": text, "expected": "ok"} for id, text in [("a", "a"), (ODD_ID, MARKUP), ("z", "wait")]]
    project.suite(AGENT, tasks=tasks, name="<i>shop</i>")
    page.goto((server := served()).url)
    expect(page.get_by_role("heading")).to_have_text("No runs yet")
    running = project.start("run")
    try:
        expect(page.locator(".runs")).to_contain_text("2 of 3 trials, the last just now", timeout=60_000)
        page.get_by_role("checkbox").check()
    finally:
        project.write("go", "")
        running.communicate()
    expect(page.locator("[data-name]")).to_have_text(["2", "1", "0"], timeout=30_000)
    expect(page.get_by_role("checkbox")).to_be_checked()
    expect(page.get_by_role("button", name="Compare")).to_be_disabled()

    page.get_by_role("link", name="<i>shop</i>").click()
    expect(page.locator(".tile .figure").first).to_have_text("67%", timeout=60_000)
    page.get_by_role("link", name="Trials", exact=True).click()
    page.get_by_role("link", name="Failed 1").click()
    expect(page.locator(".grid tbody th")).to_have_text([f"{ODD_ID} never passed {MARKUP}"])
    assert inert(page)
    page.get_by_role("link", name="baseline, repeat 0: failed").click()
    page.wait_for_url("**/trial?*")
    page.goto(page.url)  # not `reload`, which Chromium can refuse just after a navigation
    expect(page.locator("article h2")).to_have_text(f"{ODD_ID} ✕ failed")
    for caption in ("Input", "Output"):
        expect(page.locator(f".text:has(> .caption:text-is('{caption}')) pre").first).to_have_text(MARKUP)
    assert inert(page)
    page.get_by_role("link", name="Explain").click()
    expect(page.locator("#suspects")).to_be_visible(timeout=60_000)
    assert inert(page)
    a_stored_search_is_listed_and_leads_to_its_candidates(project, server, page)


def test_ticked_runs_are_ranked_and_compared_and_the_grid_is_filtered_and_paged(project, served, page):
    broke = (Violation(MARKUP, "high", MARKUP),)
    odd = [
        Record(task="t0", repeat=2, outcome="failed", output=MARKUP, violations=broke),  # flaky too
        Record(task="t1", condition="faults", outcome="failed"),  # not flaky
    ]
    with Store(project.folder / ".surefoot") as store:
        save(store, "before", trials(110, tasks=120, repeats=2, cost=0.01), [Task("t0", MARKUP)], rules=(MARKUP,))
        new = save(store, "after", trials(60, tasks=120, repeats=2, cost=0.02) + odd, rules=(MARKUP,)).run
    server = served()
    page.goto(server.url)
    for box in page.get_by_role("checkbox").all():
        box.check()
    page.get_by_role("button", name="Compare").click()
    expect(page.locator(".opening .tag").first).to_have_text("worse", timeout=60_000)
    compared = page.url
    page.get_by_text("Read the two trials").click()
    expect(page.locator("#rules .sides")).to_contain_text(MARKUP)
    assert inert(page)

    page.goto(server.url)
    for box in page.get_by_role("checkbox").all():
        box.check()
    page.get_by_role("button", name="Leaderboard").click()
    expect(page.locator(".opening tbody th")).to_have_text(["before", "after"], timeout=60_000)
    page.locator("#pairs a").click()
    expect(page.locator(".opening .tag").first).to_have_text("better", timeout=60_000)
    page.get_by_role("link", name="Swap them").click()
    assert page.url.startswith(compared)

    page.goto(f"{server.url}/runs/after/trials")
    expect(page.locator(".filters a")).to_have_text(["All 120", "Failed 62", "Flaky 1", "Rule-breaking 1"])
    page.get_by_role("link", name="Failed 62").click()
    expect(page.locator(".paging")).to_contain_text("1 to 50 of 62")
    page.wait_for_load_state()
    seen = page.locator(".grid tbody th").all_inner_texts()
    page.get_by_role("link", name="Next").click()
    expect(page.locator(".paging")).to_contain_text("51 to 62 of 62")
    page.wait_for_load_state()
    seen += page.locator(".grid tbody th").all_inner_texts()
    assert [text.split()[0] for text in seen] == ["t0", *(f"t{n}" for n in range(60, 120)), "t1"]
    page.get_by_label("Find a task by id").fill("T11")
    page.keyboard.press("Enter")
    expect(page.locator(".grid tbody th")).to_have_count(10)

    with Store(project.folder / ".surefoot") as store:  # as regrading does: the counts of trials stay as they were
        store.save_trial(new, Record(task="t1", condition="faults", outcome="passed"), Task("t1"))
    page.goto(f"{server.url}/runs/after/trials")
    expect(page.locator(".filters")).to_contain_text("Failed 61")
    page.set_viewport_size({"width": 360, "height": 700})
    for path in ("/", "/runs/after/trials", "/runs/after/trial?task=t0&repeat=2", compared.removeprefix(server.url)):
        page.goto(server.url + path)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path


def a_stored_search_is_listed_and_leads_to_its_candidates(project, server, page):
    code = "def answer(input, trial, style='a'):\n    return 'ok' if style == '<b>' else 'no'"
    project.suite(code, tasks=24, tune={"holdout": 0.5, "space": {"style": ["a", "<b>"]}})
    result = project.cli("tune", "--max-trials", 100, "--json").json
    page.goto(server.url)
    listed = page.get_by_role("checkbox").count()
    page.get_by_role("link", name=f"{len(result['runs'])} candidates").click()
    expect(page.get_by_role("checkbox")).to_have_count(listed + len(result["runs"]))
    page.locator(".searches a").click()
    expect(page.locator("h1 + p")).to_have_text(result["summary"], timeout=60_000)
    page.get_by_role("link", name=result["runs"][0]).click()
    expect(page.locator(".tile .figure").first).to_have_text("100%", timeout=60_000)
