"""The test of use: a person labels items with the tool that an agent built."""
