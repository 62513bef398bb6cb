"""Production monitoring: `ingest` turns traffic into trials, and `watch` grades them and raises alerts."""
