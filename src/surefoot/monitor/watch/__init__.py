"""Checking trials as they come, counting them over time, and raising alerts."""
