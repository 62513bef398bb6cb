"""Testing a cause by experiment: a failed trial is run again with some of its recorded model replies."""
