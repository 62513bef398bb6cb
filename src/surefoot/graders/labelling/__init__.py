"""The ready tasks: their data, and checks that drive a labelling page in a browser."""
