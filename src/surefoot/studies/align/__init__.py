"""Checking a model judge against people's labels."""
