import pytest

from surefoot.records import Message, ToolRequest
from surefoot.taps.matcher import RequestMatcher, varying


@pytest.mark.parametrize(
    ("old", "new", "alike"),
    [
        ("Now: 2026-01-31T23:59:59.123+00:00.", "Now: 2026-02-01T00:00:04.5+00:00.", True),
        ("Saturday, January 31, 2026 at 11:59 PM", "Sunday, February 1, 2026 at 12:00 AM", True),
        ("Sat Jan 31 23:59:59 2026", "Sun Feb  1 00:00:04 2026", True),
        ('{"at": 1769903999.25}', '{"at": 1769904004}', True),
        ("in /tmp/surefoot-ab_1cdef/3/out.txt", "in /var/t/surefoot-zzzzzzzz/12/out.txt", True),
        ("in /tmp/surefoot-ab_1cdef/3/out.txt", "in /tmp/surefoot-ab_1cdef/4/other.txt", False),
        ("9b2e4c1a-0000-4000-8000-00000000000a", "11111111-2222-4333-8444-555555555555", True),
        ('{"balance": 120}', '{"balance": 121}', False),
        ("card 4111111111111111", "card 4222222222222222", False),
        ("shipped", "shipped late", False),
    ],
)
def test_only_noise_is_let_pass(old, new, alike):
    assert (RequestMatcher().parting(old, new) is None) == alike


def test_what_varies_between_replays_is_learnt_and_what_stays_changed_is_not():
    def result(id, total):
        return [Message("tool", f'{{"order": "{id}", "total": {total}}}')]

    cues = set(varying(result("x81kq2", 10), result("p07aa1", 12), result("m33zz9", 12)))
    assert not RequestMatcher(cues).same(result("x81kq2", 10), result("w55ee4", 12))
    likeness = RequestMatcher(cues)
    assert likeness.same(result("x81kq2", 10), result("w55ee4", 10))
    reply = Message("assistant", "Not x81kq22", (ToolRequest("1", "ship", '{"order": "x81kq2"}'),))
    assert likeness.updated(reply) == Message(
        "assistant", reply.text, (ToolRequest("1", "ship", '{"order": "w55ee4"}'),)
    )
