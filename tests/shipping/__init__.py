"""Tests of the libraries, executables and packages that Ingot produces."""
