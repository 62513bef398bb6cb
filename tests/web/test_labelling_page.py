"""The labels here are typed by a script, on scripted runs."""

import shutil
import time

from msgspec.structs import replace
from playwright.sync_api import expect
from stored_runs import save

from surefoot.records import Grade, Record, Task, ToolCall, TrialKey, Violation
from surefoot.records.labels import Criterion
from surefoot.store import Store
from surefoot.store.labels import Labels
from surefoot.web.label_service import criteria_store_of

MARKUP = "</pre><script>alert(1)</script><img src=x onerror=alert(2)>'\""


def stored(project, count):
    records = [
        Record(
            task=f"t{n}{MARKUP}",
            outcome="failed" if n % 2 else "passed",
            input=MARKUP,
            output=f"{'go away' if n % 2 else 'gladly'} {MARKUP}",
            grades=(Grade("judge", not n % 2, "SECRET reason", judged=True),),
            violations=(Violation("SECRET rule", "high"),),
            log="SECRET log",
            events=(ToolCall(name="look", result=[{MARKUP: MARKUP}]),),
        )
        for n in range(count)
    ]
    with Store(project.folder / ".surefoot") as store:
        save(store, "shop", records, [Task(record.task, MARKUP) for record in records], settings={"judge": "acme/big"})


def press(page, key, count):
    expect(page.locator("[data-action]:enabled").first).to_be_visible()
    page.keyboard.press(key)
    expect(page.locator("#progress b")).to_have_text(f"{count} labelled")


def test_a_newer_run_of_the_same_name_does_not_take_the_labellers_place(project, served, page):
    stored(project, 12)
    page.goto(f"{served().url}/runs/shop/label?criterion=")
    press(page, "p", 1)
    stored(project, 5)
    press(page, "f", 2)
    expect(page.locator("#progress")).to_contain_text("2 labelled, 10 left")


def test_a_store_that_is_made_again_under_the_server_can_be_labelled(project, served):
    stored(project, 12)
    server = served()
    assert "12 left" in server.request("/runs/shop/label?criterion=").text
    shutil.rmtree(project.folder / ".surefoot")
    stored(project, 5)
    assert "5 left" in server.request("/runs/shop/label?criterion=").text


def test_five_trials_are_labelled_blind_by_keyboard_and_found_after_a_reload(project, served, page):
    stored(project, 12)
    server = served("--user", "script")
    page.goto(f"{server.url}/runs/shop/label")
    given = {}
    for count, key in enumerate("pfpfp", 1):
        assert "SECRET" not in page.content() and not page.locator("article .tag.passed, article .tag.failed").count()
        assert page.locator("article td").inner_text() == MARKUP and not page.locator("main img, main script").count()
        task = page.locator("article h2").inner_text().strip()
        press(page, key, count)
        given[task] = key == "p"
    press(page, "u", 4)
    assert page.locator("article h2").inner_text().strip() == task
    press(page, "f", 5)
    given[task] = False

    with Store(project.folder / ".surefoot") as store:  # as a resumed run does
        store.save_trial(
            store.find(), replace(store.record(store.find(), TrialKey(task, "baseline", 0)), repeat=1), Task(task)
        )
    page.reload()
    expect(page.locator("#progress")).to_have_text("5 labelled, 8 left")
    assert page.locator("#labels .tag").all_inner_texts() == ["fail", "fail", "pass", "fail", "pass"]
    with Store(project.folder / ".surefoot") as store:
        labels = Labels(store).current(store.find())
    assert {label.task: label.passed for label in labels} == given and len(given) == 5
    assert {(label.labeller, label.sample, label.drawn_from) for label in labels} == {("script", "random", 12)}

    # Another tab undoes the last label, so this one's key would undo one that it does not mean.
    assert server.request("/runs/shop/label", {"action": "undo", "trial": [task, "baseline", 0]}).status == 200
    press(page, "u", 4)
    expect(page.locator("#problem")).to_contain_text("Not saved")
    press(page, "u", 3)  # undo reaches back past the reload
    assert server.request("/runs/shop/label", {"action": "maybe"}).status == 400
    assert server.request("/runs/shop/label?criterion=nothing").status == 400
    server.stop()
    page.get_by_role("button", name="Pass").click()
    expect(page.locator("#problem")).to_contain_text("Not saved: the server cannot be reached")


def test_a_criterion_is_edited_beside_agreement_that_follows_the_labels(project, served, page, browser):
    stored(project, 24)
    check = {"judge": {"rubric": MARKUP}}
    with Store(project.folder / ".surefoot") as store:
        bench = criteria_store_of(store, store.find(), None)
        bench.save(Criterion(name="polite", text="It is polite.", checks=(check,), created=time.time()))
        said = [(key, Grade("judge", "away" not in bench.trial(key)[1].output)) for key in bench.pool]
        bench.save_verdicts(check, said)
    server = served()
    page.goto(f"{server.url}/runs/shop/criteria")
    figures, wording = page.locator("[data-live='criterion polite']"), page.get_by_label("Wording of polite")
    expect(figures).to_contain_text("too few labels")
    wording.fill(f"It is kind. {MARKUP}")

    other = browser.new_page()
    other.goto(f"{server.url}/runs/shop/label?grade=polite")
    for count in range(1, 25):
        press(other, "f" if "go away" in other.locator("article").inner_text() else "p", count)
    expect(other.locator("article")).to_contain_text("Nothing is left")
    other.close()
    expect(figures.locator("dd b")).to_have_text(["1.00", "100%", "0%"], timeout=20_000)

    page.get_by_role("button", name="Save").click()
    expect(page.locator("form h3").first).to_have_text("polite version 2")
    expect(figures).to_contain_text("none has been written for this wording")
    assert wording.input_value() == f"It is kind. {MARKUP}"
    assert server.request("/runs/shop/criteria", {"name": "polite", "text": "Stale.", "version": 1}).status == 409
    page.get_by_label("Name").fill("two words")
    page.get_by_label("Wording", exact=True).fill("It is short.")
    page.keyboard.press("Enter")
    expect(page.locator(".new .problem")).to_contain_text("cannot name a criterion")
    page.get_by_role("button", name="Drop").click()
    expect(wording).to_have_count(0)
