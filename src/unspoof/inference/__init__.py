"""Checking photos and videos with ONNX Runtime."""
