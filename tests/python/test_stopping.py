"""Long calls stop when they are told to, and leave no process behind."""

import subprocess
import time
from pathlib import Path

import numpy as np
import onnx
import pytest
from conftest import BUILD, needs

import hetra

pytestmark = pytest.mark.filterwarnings("ignore::hetra.Note")


def endless_graph():
    make, types = onnx.helper, onnx.TensorProto
    value = make.make_tensor_value_info
    inputs = [value("i", types.INT64, []), value("on", types.BOOL, []), value("a", types.FLOAT, None)]
    steps = [make.make_node("Identity", ["on"], ["still"]), make.make_node("Sin", ["a"], ["b"])]
    body = make.make_graph(steps, "body", inputs, [value("still", types.BOOL, []), value("b", types.FLOAT, None)])
    ends = [value(name, types.FLOAT, [None, 1]) for name in "xy"]
    loop = make.make_node("Loop", ["", "yes", "x"], ["y"], body=body)
    graph = make.make_graph(
        [loop], "endless", ends[:1], ends[1:], [onnx.numpy_helper.from_array(np.array(True), "yes")]
    )
    return make.make_model(graph, ir_version=8, opset_imports=[make.make_opsetid("", 17)]).SerializeToString()


def state_of(process):
    """Its letter, and its time on a processor in ticks."""
    try:
        fields = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        return "Z", 0
    return fields[0], int(fields[11])


def test_a_models_process_ends_with_the_command(digits):
    needs(hetra.info()["models"]["onnx"], "ONNX Runtime")
    Path("endless.onnx").write_bytes(endless_graph())
    hetra.spec.create(digits, columns="r3c3", size=3).save("spec.json")
    words = "market add m.db --name endless --model endless.onnx --spec spec.json".split()
    with subprocess.Popen([BUILD / "bin/hetra", *words]) as command:
        children = []
        while not children or state_of(children[0])[1] < 50:
            assert command.poll() is None
            time.sleep(0.05)
            found = subprocess.run(["pgrep", "-P", str(command.pid)], capture_output=True, text=True, check=False)
            children = found.stdout.split()
        command.kill()
    ticks = state_of(children[0])[1]
    while (state := state_of(children[0]))[0] != "Z":
        assert state[1] < ticks + 200, "it goes on computing"
        time.sleep(0.05)
