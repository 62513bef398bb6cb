import contextlib
import http.client
import json
import re
import signal
import socket

import pytest
from interface.results import result_of
from playwright.sync_api import expect
from stored_runs import save

from surefoot.labelling.items import data_of, items_of
from surefoot.labelling.tool import find_tool
from surefoot.labelling.tracker import UnreadableExport, UseTracker
from surefoot.metrics.use import measure
from surefoot.records import Record, Task
from surefoot.store import Store
from surefoot.store.votes import VoteStore

TASK = Task("sort", "Build it", {"items": "sentences", "first": 8})
ITEMS = items_of(data_of(TASK))
IDS, ANSWERS = [item["id"] for item in ITEMS], [item["answer"] for item in ITEMS]
TOOL = """<!doctype html><body><button id="out">Export</button><script>
const labels = JSON.parse(localStorage.labels ?? "{}");
document.body.append(`stored: ${localStorage.length + document.cookie.length}`);
document.cookie = "seen=1";
fetch("sentences/items.json").then((reply) => reply.json()).then((items) => items.forEach(({ id }) => {
  const box = document.body.appendChild(Object.assign(document.createElement("input"), { id }));
  box.oninput = () => { labels[id] = box.value; localStorage.labels = JSON.stringify(labels); };
}));
out.onclick = () => { const text = JSON.stringify(labels); %s };
</script>"""
BLOB = """const a = Object.assign(document.createElement("a"), { download: "l.json" });
a.href = URL.createObjectURL(new Blob([text])); a.click(); URL.revokeObjectURL(a.href); alert("Exported");"""
LATE = """setTimeout(() => { const a = document.body.appendChild(document.createElement("a")); a.download = "l.json";
a.href = "data:application/json," + encodeURIComponent(text); a.click(); a.remove(); }, 5);"""


def store_tools(project, *pages):
    records = [Record(task="sort", repeat=n, outcome="passed", files={"index.html": p}) for n, p in enumerate(pages)]
    with Store(project.folder / ".surefoot") as store:
        return save(store, "built", records, [TASK]).run


@pytest.fixture
def trying(project, browser):
    """`trying(*flags)` starts a try and presses Start. All tries share one browser profile."""
    context, processes = browser.new_context(), []

    def start(*flags):
        processes.append(project.start("try", "--user", "ann", *flags))
        tab = context.new_page()
        tab.goto(re.search(r"http://\S+", processes[-1].stderr.readline())[0])
        tab.get_by_role("button", name="Start").click()
        return processes[-1], tab, tab.frame_locator("iframe")

    yield start
    context.close()
    for process in processes:
        process.kill()
        process.communicate()


def test_planted_labels_are_recorded_in_order_whichever_way_the_tool_exports(project, trying):
    store_tools(project, TOOL % BLOB, TOOL % LATE)
    for repeat in range(2):
        process, tab, tool = trying("--repeat", repeat, "--json")
        downloads, dialogs = [], []
        tab.on("download", lambda download, seen=downloads: seen.append(download))
        tab.on("dialog", lambda dialog, seen=dialogs: (seen.append(dialog.message), dialog.dismiss()))
        expect(tool.locator("body")).to_contain_text("stored: 0", use_inner_text=True)
        for count, (n, label) in enumerate([(2, "at first wrong"), (0, ANSWERS[0]), (5, "wrong")], 1):
            tool.locator(f"#{IDS[n]}").fill(label)
            expect(tab.locator("#labelled")).to_have_text(str(count))
        tool.locator(f"#{IDS[2]}").fill("")
        tool.locator(f"#{IDS[2]}").press_sequentially(ANSWERS[2])  # the focus must survive each export
        tool.locator(f"#{IDS[3]}").fill("taken back")
        expect(tab.locator("#labelled")).to_have_text("4")
        tool.locator(f"#{IDS[3]}").fill("")
        expect(tab.locator("#labelled")).to_have_text("3")
        tab.evaluate("now = performance.now.bind(performance); performance.now = () => now() + away; away = 0")
        if repeat:
            tab.get_by_role("button", name="Pause").click()
        tab.evaluate("away = 3600_000")  # an hour, idle or paused
        if repeat:
            tab.get_by_role("button", name="Go on").click()
        tool.locator(f"#{IDS[7]}").fill(ANSWERS[7])
        expect(tab.locator("#labelled")).to_have_text("4")
        assert downloads == dialogs == []
        with tab.expect_download():
            tool.get_by_role("button", name="Export").click()
        tab.get_by_role("button", name="Finish").click() if repeat else process.send_signal(signal.SIGINT)
        found = result_of("try", process.communicate(timeout=60)[0])
        assert {own["id"]: own["right"] for own in found["labels"]} == {IDS[n]: n != 5 for n in (0, 5, 2, 7)}
        assert [own["id"] for own in found["labels"] if own["id"] != IDS[2]] == [IDS[0], IDS[5], IDS[7]]
        assert (found["accuracy"]["value"], found["person"], process.returncode) == (0.75, "ann", 0)
        seconds = {own["id"]: own["seconds"] for own in found["labels"]}
        assert min(seconds.values()) > 0 and seconds[IDS[7]] // 100 == (0 if repeat else 1)
    assert re.search(r"sort, repeat 1 +ann +4 .* 75% \[19%, 99%\]", project.cli("report", "--html", "a.html").out)
    assert "sort, repeat 1" in "".join(project.lines("a.html"))


def test_the_tool_is_confined_and_an_unreadable_export_records_nothing(project, trying):
    with socket.create_server(("127.0.0.1", 0)) as elsewhere:
        other = f"http://127.0.0.1:{elsewhere.getsockname()[1]}/"
        run = store_tools(project, TOOL % f'const old = text; {{ const text = "id,label" + old; {BLOB} }}')
        process, tab, tool = trying()
        tool.locator(f"#{IDS[0]}").fill(ANSWERS[0])
        expect(tab.locator("#problem")).to_contain_text("not a JSON object")
        inner = tab.frames[1]
        assert (
            inner.evaluate("to => fetch(to, {mode: 'no-cors'}).then(() => 'sent', () => 'refused')", other) == "refused"
        )
        assert inner.evaluate("() => { try { return top.document.title } catch { return 'refused' } }") == "refused"
        with tab.expect_console_message(lambda said: "frame-src" in said.text):
            inner.evaluate("to => { setTimeout(() => location = to) }", other)
        elsewhere.setblocking(False)
        with contextlib.suppress(BlockingIOError), elsewhere.accept()[0] as early:
            assert not early.recv(1, socket.MSG_DONTWAIT)  # Chromium connects before it reads the policy
    host = tab.url.split("/")[2]
    for method, path, headers, status in [
        ("GET", "/", {}, 403),
        ("POST", "/finish", {"Host": host, "Origin": f"http://tool.{host}"}, 403),
        ("GET", "/../surefoot.yaml", {"Host": f"tool.{host}"}, 404),
    ]:
        connection = http.client.HTTPConnection("127.0.0.1", int(host.split(":")[1]))
        connection.request(method, path, headers=headers)
        assert connection.getresponse().status == status
        connection.close()
    process.send_signal(signal.SIGINT)
    out, err = process.communicate(timeout=60)
    assert (process.returncode, out) == (4, "") and "nothing was recorded. The tool's export cannot be read" in err
    with Store(project.folder / ".surefoot") as store:
        assert VoteStore(store).tries(run) == []
        save(store, "plain", [Record(task="t")])
    assert "not one of the ready" in project.refused("try", "plain")
    assert 'Did you mean "sort"' in project.refused("try", "built", "--task", "srot")


def test_time_goes_to_the_items_that_changed_and_defaults_are_not_the_persons(project):
    run, labels = store_tools(project, "page"), {}
    with Store(project.folder / ".surefoot") as store:
        tracker = UseTracker(store, find_tool(store, run, None, 0), "ann", wanted=4)

        def act(at, changes):
            labels.update({IDS[n]: label for n, label in changes.items()})
            tracker.observe(json.dumps(labels), at)

        act(None, {7: ANSWERS[7]})  # there before any action
        act(1, dict.fromkeys(range(7), "default"))  # filled in at the first
        assert VoteStore(store).tries(run) == []
        act(4, {0: "wrong"})
        act(10, {1: ANSWERS[1], 2: "wrong"})
        act(12, {0: ANSWERS[0]})
        act(13, {3: "slip"})
        act(14, {3: None})
        tracker.observe("{}", 15)  # a reload, with the labels not yet read back
        act(15, {})
        act(20, {4: ANSWERS[4]})
        act(30, {5: ANSWERS[5]})  # past the four that were wanted
        for export in ("[]", '{"0": "x"}', json.dumps({IDS[0]: 1}), "[" * 10**5, '{"a":' * 10**5):
            with pytest.raises(UnreadableExport):
                tracker.observe(export, 40)
        (tried,) = VoteStore(store).tries(run)
    assert [(own.id, own.seconds, own.right) for own in tried.items] == [
        (IDS[0], 6, True), (IDS[1], 3, True), (IDS[2], 3, False), (IDS[4], 7, True),
    ]  # fmt: skip
    use = measure(tried)
    assert (use.seconds.value, use.seconds.high, use.accuracy.value, use.preset) == (4.5, None, 0.75, 2)
