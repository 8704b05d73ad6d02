"""Writing a model as a model file, a StableHLO program or an ONNX graph."""

from enhancer.export.writing import export

__all__ = ["export"]
