import json
import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest

pytest.register_assert_rewrite("served")

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("HETRA_BUILD", ROOT / "build"))
GAPMINDER = ROOT / "data/gapminder.csv"
DIGITS = ROOT / "data/digits.csv"


class Tensor:
    """Shows an array through DLPack alone, as PyTorch and CuPy show theirs."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


def network(weights, last="Identity"):
    """One linear layer and one more operator, as PyTorch exports them."""
    ends = [
        onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [None, width])
        for name, width in zip("xy", weights.shape, strict=True)
    ]
    nodes = [onnx.helper.make_node("Gemm", ["x", "w"], ["z"]), onnx.helper.make_node(last, ["z"], ["y"])]
    constants = [onnx.numpy_helper.from_array(weights.astype(np.float32), "w")]
    graph = onnx.helper.make_graph(nodes, "network", ends[:1], ends[1:], constants)
    versions = [onnx.helper.make_opsetid("", 17)]
    return onnx.helper.make_model(graph, ir_version=8, opset_imports=versions).SerializeToString()


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def cli():
    """The command line's JSON, or else its message."""

    def run(*arguments):
        command = [str(word) for word in (BUILD / "bin/hetra", *arguments, "--json")]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        return json.loads(result.stdout) if result.returncode == 0 else result.stderr.removeprefix("hetra: ").strip()

    return run


@pytest.fixture
def life():
    return pd.read_csv(GAPMINDER)


@pytest.fixture
def digits():
    return pd.read_csv(DIGITS)


def needs(present, name):
    """For a dependency that is optional, except in CI."""
    if not present:
        assert "CI" not in os.environ, f"CI needs {name}"
        pytest.skip(f"built without {name}")
