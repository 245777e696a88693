"""Regenerates the expected results that are checked in."""
