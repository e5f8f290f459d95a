"""Holds dimwise's reports to what ONNX Runtime does (CPU provider, optimizations off)."""
