"""Ingot compiles ONNX, GGUF and JSON models to TOSA, tapes and native code, and runs them."""

from ingot import _native
from ingot.commands import Report, compile, inspect, profile
from ingot.errors import CheckFailedError, IngotError, InternalError, InvalidInputError, UnsupportedError
from ingot.session import InferenceSession, ModelMetadata, NodeArg, SessionOptions, get_available_providers
from ingot.text import LanguageModel

__version__ = _native.version
__all__ = [
    "CheckFailedError",
    "InferenceSession",
    "IngotError",
    "InternalError",
    "InvalidInputError",
    "LanguageModel",
    "ModelMetadata",
    "NodeArg",
    "Report",
    "SessionOptions",
    "UnsupportedError",
    "compile",
    "get_available_providers",
    "inspect",
    "profile",
]
