"""Transfer between data sets that differ: `hetra.diffs` for regressions, `hetra.spec` and `Market` for models."""

from hetra import diffs, embed, spec
from hetra._audit import audit
from hetra._context import Context, Note, release_gpu_memory
from hetra._core import DataError, DeviceError, Error, InvalidArgument, __version__
from hetra._info import info
from hetra._training import Trained, train
from hetra.market import Market, Search
from hetra.predictor import Predictor, predict

__all__ = [
    "Context",
    "DataError",
    "DeviceError",
    "Error",
    "InvalidArgument",
    "Market",
    "Note",
    "Predictor",
    "Search",
    "Trained",
    "__version__",
    "audit",
    "diffs",
    "embed",
    "info",
    "predict",
    "release_gpu_memory",
    "spec",
    "train",
]
