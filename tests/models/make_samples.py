"""Writes the small XGBoost and ONNX models in this folder, with their own libraries' predictions.

Needs numpy, xgboost, scikit-learn, skl2onnx and onnx. The tests need only the files.
"""

import json
from pathlib import Path

import numpy as np
import onnx
import xgboost
from onnx import TensorProto, helper, numpy_helper
from scipy.special import softmax
from skl2onnx import to_onnx
from sklearn.linear_model import LogisticRegression

FOLDER = Path(__file__).parent
random = np.random.default_rng(0)
x = random.normal(size=(300, 3)).round(2)
signal = x[:, 0] + x[:, 1] ** 2
classes = np.digitize(signal, [0.3, 2])
rows = x[:20]
expected = {"xgboost": xgboost.__version__, "rows": rows.tolist(), "models": {}}


def record(name, values, probabilities=None):
    expected["models"][name] = {"values": np.asarray(values).tolist()}
    if probabilities is not None:
        expected["models"][name]["probabilities"] = np.asarray(probabilities, float).round(7).tolist()


for name, settings, target in [
    ("regression.json", {"objective": "reg:squarederror"}, 100 + signal),
    ("poisson.ubj", {"objective": "count:poisson"}, classes),
    ("dart.ubj", {"objective": "reg:squarederror", "booster": "dart", "rate_drop": 0.5}, signal),
    ("binary.json", {"objective": "binary:logistic"}, classes == 2),
    ("three_classes.ubj", {"objective": "multi:softprob", "num_class": 3}, classes),
]:
    booster = xgboost.train({**settings, "max_depth": 2}, xgboost.DMatrix(x, target), 4)
    booster.save_model(FOLDER / name)
    output = booster.predict(xgboost.DMatrix(rows))
    if name == "binary.json":
        output = np.column_stack([1 - output, output])
    record(name, *((output.argmax(1).astype(str), output) if output.ndim == 2 else (output,)))

logistic = LogisticRegression().fit(x, np.array(["low", "mid", "high"])[classes])
onnx.save(to_onnx(logistic, x[:1].astype(np.float32)), FOLDER / "labels.onnx")
record("labels.onnx", logistic.predict(rows), logistic.predict_proba(rows))


def save_graph(name, nodes, inputs, output_shape, weights=()):
    output = helper.make_tensor_value_info("y", TensorProto.DOUBLE, output_shape)
    inputs = [helper.make_tensor_value_info(key, TensorProto.DOUBLE, shape) for key, shape in inputs.items()]
    graph = helper.make_graph(nodes, name, inputs, [output], weights)
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]), FOLDER / name)


product = [helper.make_node("MatMul", ["x", "w"], ["y"])]
weights = numpy_helper.from_array(logistic.coef_.T.copy(), "w")
save_graph("one_row_scores.onnx", product, {"x": [1, 3]}, [1, 3], [weights])
record("one_row_scores.onnx", (rows @ logistic.coef_.T).argmax(1).astype(str), softmax(rows @ logistic.coef_.T, axis=1))

nodes = [helper.make_node("Sub", ["c0", "c1"], ["t"]), helper.make_node("Mul", ["t", "c2"], ["y"])]
save_graph("named_inputs.onnx", nodes, {name: [None, 1] for name in ("c0", "c1", "c2")}, [None, 1])
record("named_inputs.onnx", (rows[:, 0] - rows[:, 1]) * rows[:, 2])

onnx.external_data_helper.set_external_data(weights, "secret.bin")
weights.ClearField("raw_data")
save_graph("outside_weights.onnx", product, {"x": [None, 3]}, [None, 3], [weights])

# An integer division by zero traps in the processor.
nodes = [
    helper.make_node("Cast", ["x"], ["whole"], to=TensorProto.INT64),
    helper.make_node("Sub", ["whole", "whole"], ["zero"]),
    helper.make_node("Mod", ["whole", "zero"], ["rest"]),
    helper.make_node("Cast", ["rest"], ["y"], to=TensorProto.DOUBLE),
]
save_graph("divides_by_zero.onnx", nodes, {"x": [None, 3]}, [None, 3])

turn, going, gone = (
    helper.make_tensor_value_info(*entry, [])
    for entry in [("i", TensorProto.INT64), ("a", TensorProto.BOOL), ("b", TensorProto.BOOL)]
)
before, after = (helper.make_tensor_value_info(name, TensorProto.DOUBLE, None) for name in "uv")
steps = [helper.make_node("Identity", ["a"], ["b"]), helper.make_node("Neg", ["u"], ["v"])]
body = helper.make_graph(steps, "body", [turn, going, before], [gone, after])
always = numpy_helper.from_array(np.array(True), "always")
save_graph(
    "endless.onnx",
    [helper.make_node("Loop", ["", "always", "x"], ["y"], body=body)],
    {"x": [None, 3]},
    [None, 3],
    [always],
)

(FOLDER / "expected.json").write_text(json.dumps(expected) + "\n")
