"""Helpers shared by the Python tests and by scripts/."""
