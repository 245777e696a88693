"""Long fuzzing runs."""
