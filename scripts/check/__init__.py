"""Checks against ONNX's node tests, real models and other implementations."""
