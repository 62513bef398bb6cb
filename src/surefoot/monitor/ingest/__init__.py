"""Receiving traces: they are decoded, redacted and queued on disk (the inbox), then assembled into trials."""
