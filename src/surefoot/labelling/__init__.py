"""The labelling benchmark: an agent builds a page for labelling items, a browser checks it, and a person tries it.

`items` makes the data and `starter` the suite. `grader` runs a `visit` and its `checks`. `server` is `surefoot try`.
"""
