"""Exports real models to ONNX. Needs the export environment."""
