"""End-to-end tests of the `ingot` program, most of them against another implementation."""
