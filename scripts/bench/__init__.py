"""Benchmarks of inference and of compiling."""
