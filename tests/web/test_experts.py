"""Two people label, settle and reword through the pages. The judge is scripted, and so are their labels."""

import re
import time

import pytest
from playwright.sync_api import expect

from surefoot.records import Grade
from surefoot.records.labels import Criterion
from surefoot.store import Store
from surefoot.store.labels import Labels
from surefoot.studies.align.criteria.selection import is_held_out
from surefoot.web.label_service import criteria_store_of

AGENT = "def answer(input):\n    return 'Go away.' if int(input.split()[-1]) % 2 else 'Gladly.'\n"
SUITE = """\
# The shop's suite
agent: agent.py:answer
tasks: [{tasks}]
repeats: 1
conditions: {{}}
confidence: false
judge: acme/big
providers: {{acme: {{base_url: "{url}", key_env: ACME_KEY}}}}
prices: {{acme/big: {{input: 10, output: 100}}}}
graders:
  - judge: It answers.  # agreed with support
{more}"""


def judge(asked):
    """It passes everything, unless it is asked about manners."""
    system, attempt = (message["content"] for message in asked.messages[:2])
    if "KEPT" in system:
        return "VERDICT: KEPT"
    return "SECRET. VERDICT: FAIL" if "polite" in system and "Go away" in attempt else "SECRET. VERDICT: PASS"


@pytest.fixture
def ran(project, provider):
    def run(count, more=""):
        provider.script = judge
        project.suite(AGENT, provider=provider)
        tasks = ", ".join(f"{{id: t{n}, input: Refund order {n}}}" for n in range(count))
        path = project.write("surefoot.yaml", SUITE.format(tasks=tasks, url=provider.url, more=more))
        project.run()
        return path

    return run


def press(tab, name, count):
    tab.get_by_role("button", name=name).click()
    expect(tab.locator("#progress b")).to_have_text(re.compile(f"^{count} "))


def fair(tab):
    return "Fail" if "Go away" in tab.locator("article").inner_text() else "Pass"


def shown_task(tab):
    return tab.locator("article h2").inner_text().strip()


def restart(served, server, *flags):
    server.stop()
    return served("--port", server.url.rpartition(":")[2], *flags)


def test_two_people_label_at_once_and_settle_where_they_differ_across_a_restart(project, served, team, ran):
    ran(8)
    server = served(*team.flags)
    ada, grace = (team.tab(server, name) for name in ("ada", "grace"))
    for tab in (ada, grace):
        tab.goto(f"{server.url}/runs/latest/label")
    rude = []
    for count in range(1, 9):
        assert shown_task(ada) == shown_task(grace)
        rude += [shown_task(ada)] * (fair(ada) == "Fail")
        press(ada, fair(ada), count)
        if count == 1:  # Grace has nothing to undo, whatever she sends
            undo = {"action": "undo", "trial": [shown_task(grace), "baseline", 0]}
            assert server.request("/runs/latest/label", undo, team.headers("grace")).status == 409
        if count == 4:
            server = restart(served, server, *team.flags)
        press(grace, "Pass", count)
    expect(grace.locator("aside h2")).to_have_text("Labels by grace")

    ada.get_by_role("link", name="See the agreement").click()
    expect(ada.locator("main")).to_contain_text("ada and grace agree on 4 of 8")
    expect(ada.locator("main")).not_to_contain_text("No labels")  # the only grader's labels are the outcome's
    ada.get_by_role("link", name="Settle 4 disagreements").click()
    ada.wait_for_load_state()
    grace.goto(ada.url)
    expect(ada.locator("#votes li")).to_have_text(["ada fail", "grace pass"])
    assert "Go away" in ada.locator("article").inner_text() and "SECRET" not in ada.content()
    first = shown_task(ada)
    press(ada, "Pass", 1)
    grace.get_by_role("button", name="Fail").click()  # of the one that Ada has just settled
    expect(grace.locator("#problem")).to_contain_text("Not saved")
    undo = {"action": "undo", "trial": [first, "baseline", 0]}
    assert server.request("/runs/latest/label?settle=", undo, team.headers("grace")).status == 409
    server = restart(served, server, *team.flags)
    press(ada, "Undo", 0)
    assert shown_task(ada) == first
    press(ada, "Fail", 1)
    for count in (1, 2, 3):
        press(grace, "Fail", count)
    grace.get_by_role("link", name="See the agreement").click()
    for words in ("Agrees with people on 4 of 8", "ada and grace agree on 4 of 8", "Settled: 4 of 4"):
        expect(grace.locator("main")).to_contain_text(words)
    found = project.cli("align", "--criterion", "judge", "--json").json
    assert (found["missed"], found["settled"], found["corrected_rate"]["value"]) == (4, 4, 0.5)
    assert {each["output"].partition(",")[0] for each in found["disagreements"]} == set(rude)


def test_a_rubric_is_tried_at_a_stated_cost_and_written_to_its_suite(project, provider, served, team, ran):
    path = ran(12, "rules:\n  - judge: It keeps secrets.\n")
    server = served(*team.flags, "--budget", "0.01")
    ada, grace = (team.tab(server, name) for name in ("ada", "grace"))
    for tab in (ada, grace):
        tab.goto(f"{server.url}/runs/latest/criteria")
    form, other = (tab.locator("form[data-key=graders-0]") for tab in (ada, grace))
    expect(form.locator("textarea")).to_have_value("It answers.")
    other.locator("textarea").fill("It is short.")
    form.locator("textarea").fill(wording := 'It is polite: "always" <b>\n# and kind')
    form.get_by_role("button", name="Try").click()
    expect(form.locator(".problem")).to_contain_text("no labels to try")
    project.write("labels.csv", "task,human\n" + "".join(f"t{n},{n % 2 == 0}\n" for n in range(12)))
    project.cli("align", "--labels", "labels.csv", "--random", "--user", "script")
    expect(ada.locator("main")).to_contain_text("Agrees with people on 6 of 12", timeout=20_000)

    before = len(provider.asked)
    form.get_by_role("button", name="Try").click()
    expect(form).to_contain_text(
        re.compile(r"12 calls to acme/big.*about \$0\.029\. It stops at the budget of \$0\.01", re.S)
    )
    assert len(provider.asked) == before
    form.get_by_role("button", name="Make 12 calls").click()
    expect(form.locator(".problem")).to_contain_text("budget of $0.01")
    assert len(provider.asked) - before == 5 and "agrees" not in form.inner_text()  # $0.002 each
    server = restart(served, server, *team.flags)
    form.get_by_role("button", name="Try").click()
    form.get_by_role("button", name="Make 7 calls").click()
    expect(form).to_contain_text("This wording agrees on 12 of 12 labels of the outcome, and the run's on 6")
    expect(form).to_contain_text("tuned on these labels")
    assert len(provider.asked) - before == 12 and project.cli("report", "--json").json["trials"]["passed"] == 12

    text = path.read_text()
    form.get_by_role("button", name="Write").click()
    expect(form).to_contain_text("surefoot regrade")
    written = text.replace("It answers.", r'"It is polite: \"always\" <b>\n# and kind"')
    assert path.read_text() == written
    expect(other).to_contain_text("surefoot regrade", timeout=20_000)
    other.get_by_role("button", name="Write").click()  # her draft began from the old wording
    expect(other.locator(".problem")).to_contain_text("has changed in")
    assert path.read_text() == written and other.locator("textarea").input_value() == "It is short."

    grace.goto(f"{server.url}/runs/latest/label")
    project.cli("regrade")
    grace.get_by_role("button", name="Pass").click()
    expect(grace.locator("#problem")).to_contain_text("the wording or the transcript has changed")
    expect(grace.locator("#desk")).to_contain_text(re.compile("It is polite.*0 labelled", re.S))
    expect(ada.locator("main")).to_contain_text("If the judge was tuned on these labels", timeout=20_000)
    expect(ada.locator("main")).to_contain_text("Agrees with people on 12 of 12")
    assert form.locator("textarea").input_value() == wording
    path.unlink()
    expect(ada.locator("main")).to_contain_text("is gone", timeout=20_000)
    assert not ada.get_by_role("button", name="Write").count()


def test_a_double_press_labels_one_trial(project, served, page, ran):
    ran(4)
    page.clock.install(time=0)
    page.goto(f"{served().url}/runs/latest/label")
    page.clock.pause_at(1000)
    page.keyboard.press("p")
    expect(page.locator("#progress b")).to_have_text("1 labelled")
    page.keyboard.press("p")
    page.get_by_role("button", name="Pass").click(force=True)
    page.clock.run_for(1000)
    page.get_by_role("button", name="Pass").dispatch_event("click", {"detail": 2})  # however slow the hand
    page.keyboard.press("f")
    expect(page.locator("#labels .tag")).to_have_text(["fail", "pass"])


def test_criteria_and_their_labels_are_followed_through_rewording_and_into_a_later_run(project, served, team, ran):
    ran(9)
    server = served(*team.flags)
    ada, grace = (team.tab(server, name) for name in ("ada", "grace"))
    ada.goto(f"{server.url}/runs/latest/criteria")
    check = {"judge": {"rubric": "It is polite."}}
    with Store(project.folder / ".surefoot") as store:  # as `criteria` does, while the page is open
        stored = criteria_store_of(store, store.find(), None)
        stored.save(Criterion(name="polite", text="It is polite.", checks=(check,), created=time.time()))
        project.write("labels.csv", "task,human\n" + "".join(f"t{n},{n % 2 == 0}\n" for n in range(9)))
        project.cli("align", "--labels", "labels.csv", "--user", "script")
        figures = ada.locator("[data-live='criterion polite']")
        expect(figures).to_contain_text("caught 0 of 0 bad", timeout=20_000)
        stored.save_verdicts(check, [(key, Grade("judge", False)) for key in stored.pool])
        expect(figures).to_contain_text(re.compile(r"caught ([1-9]) of \1 bad"), timeout=20_000)

    grace.goto(f"{server.url}/runs/latest/label?grade=polite")
    press(grace, fair(grace), 1)
    for version, text in ((2, "It is kind."), (3, "It is polite.")):
        ada.get_by_label("Wording of polite").fill(text)
        ada.get_by_role("button", name="Save").click()
        expect(ada.locator("form h3").first).to_have_text(f"polite version {version}")
        grace.get_by_role("button", name="Pass").click()
        expect(grace.locator("#desk")).to_contain_text(re.compile(f"{text}.*{version - 2} labelled.*Not saved", re.S))
    expect(figures).to_contain_text("Rubric: caught")
    with Store(project.folder / ".surefoot") as store:
        assert [label.labeller for label in Labels(store).history(store.find()) if label.version] == ["grace"]

    ran(9, "  - judge: {name: criteria/polite, rubric: It is polite.}\n")
    ada.reload()
    expect(ada.locator("main")).to_contain_text("These come from an earlier run")
    card = ada.locator(".card", has=ada.get_by_role("heading", name="criteria/polite"))
    card.get_by_role("link", name="Label a random sample").click()
    ada.wait_for_load_state()
    held = sum(is_held_out(f"t{n}") for n in range(9))
    for count in range(1, held + 1):
        press(ada, fair(ada), count)
    expect(ada.locator("#desk")).to_contain_text(re.compile(f"other {9 - held}, so labels.*Nothing is left", re.S))
    ada.get_by_role("link", name="See the agreement").click()
    expect(card).to_contain_text(f"Agrees with people on {held} of {held}")
