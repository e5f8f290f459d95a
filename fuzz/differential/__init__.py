"""A differential fuzzer: random graphs, analysed by dimwise and run by ONNX Runtime."""
