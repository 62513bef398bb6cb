"""Conversations as trials."""
