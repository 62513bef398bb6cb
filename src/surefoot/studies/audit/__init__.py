"""Finding flaws in a suite and gaming in a run, and measuring what a cheap verifier is worth."""
