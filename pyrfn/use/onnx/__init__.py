"""Exporting a run as an ONNX file."""
