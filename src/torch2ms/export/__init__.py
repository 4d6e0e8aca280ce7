"""Export a MindSpore model to MindIR or ONNX. A file is replayed against the live model before it is kept."""

from .job import ExportResult, export_model

__all__ = ["ExportResult", "export_model"]
