"""A part of a result, as the terminal and a page show it."""

import io

from surefoot.report.blocks import Medium
from surefoot.report.console import Console
from surefoot.report.html.pages import render
from surefoot.report.terminal import print_blocks


def on_screen(layout, part, width=80):
    console = Console(file=io.StringIO(), width=width)
    print_blocks(layout(part, Medium("terminal", width=width)), console)
    return console.file.getvalue()


def on_page(layout, part, dialogs=()):
    """`dialogs` gives the id of each trial that has a transcript to open."""
    return render("result.html", title="", layout=layout(part, Medium("page")), dialogs=dialogs)
