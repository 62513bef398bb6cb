from markdown_it import MarkdownIt

from surefoot.report import views

GITHUB = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def test_the_profile_renders_as_tables_with_broken_rules_first(shop):
    html = GITHUB.render(views.markdown(shop.profile))
    assert "<strong>Passes 72% of trials, but only 6 of 12 tasks every time.</strong>" in html
    assert "<td>pass^5</td>\n<td>50%</td>\n<td>[21%, 79%]</td>\n<td>12</td>" in html  # Clopper-Pearson, 6 of 12
    assert html.index("refund-once") < html.index("<table>")


def test_untrusted_text_makes_no_html_or_link(hostile):
    html = GITHUB.render(views.markdown(hostile.profile))
    assert "&lt;script&gt;" in html
    assert not any(markup in html for markup in ("<script", "<img", "<a ", "\x1b"))
