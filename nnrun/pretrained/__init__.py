"""Frozen encoders of text and photos, from a model hub or a folder, on ONNX Runtime."""
