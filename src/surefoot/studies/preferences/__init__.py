"""Blind votes between trials of different runs, and the ranking that they give."""
