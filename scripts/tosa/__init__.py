"""Conformance and accuracy of the TOSA targets."""
