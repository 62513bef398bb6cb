"""The layout of what `explain` found."""
