"""From a fitted scikit-learn model to ONNX."""

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from hetra import _core
from hetra._tables import letters


def parts_of(model: Any) -> Iterator[Any]:
    """The model, and every fitted step within it."""
    yield model
    for attribute in ("steps", "transformers_", "transformer_list"):
        for entry in getattr(model, attribute, []):
            yield from parts_of(entry[1])


def require_fitted(model: Any) -> None:
    try:
        from sklearn.utils.validation import check_is_fitted
    except ImportError as error:
        raise ImportError("adding a scikit-learn model needs skl2onnx: pip install 'hetra[sklearn]'") from error
    check_is_fitted(model)


def numbered_categories(model: Any) -> dict[str, Any]:
    """The levels of each named column that an encoder takes as numbers."""
    found = {}
    for part in parts_of(model):
        for name, levels in zip(getattr(part, "feature_names_in_", []), getattr(part, "categories_", []), strict=False):
            if pd.api.types.is_numeric_dtype(levels):
                found[str(name)] = levels[~pd.isna(levels)]
    return found


def spell_blanks_as_empty(model: Any) -> None:
    """A tensor of text has no NaN, so hetra passes a blank as the empty text."""
    for part in parts_of(model):
        fills_text = any(isinstance(value, str) for value in getattr(part, "statistics_", []))
        if fills_text and pd.isna(part.missing_values):
            part.missing_values = ""
        for levels in getattr(part, "categories_", []):
            if any(isinstance(level, str) for level in levels):
                levels[pd.isna(levels)] = ""


def register_boosters(model: Any) -> None:
    """skl2onnx leaves XGBoost and LightGBM, as a pipeline's last step, to onnxmltools."""
    from skl2onnx import update_registered_converter
    from skl2onnx.common import shape_calculator as shapes
    from sklearn.base import is_classifier

    for part in parts_of(model):
        library = type(part).__module__.partition(".")[0]
        if library == "xgboost":
            from onnxmltools.convert.xgboost.operator_converters.XGBoost import convert_xgboost as convert
        elif library == "lightgbm":
            from onnxmltools.convert.lightgbm.operator_converters.LightGbm import convert_lightgbm as convert
        else:
            continue
        shape, options = (
            (
                shapes.calculate_linear_classifier_output_shapes,
                {"nocl": [True, False], "zipmap": [True, False, "columns"]},
            )
            if is_classifier(part)
            else (shapes.calculate_linear_regressor_output_shapes, None)
        )
        update_registered_converter(type(part), f"{library}{type(part).__name__}", shape, convert, options=options)


def keep_blank_branches(model: Any, graph: Any) -> None:
    """scikit-learn's trees learn a side for blanks, which skl2onnx leaves out."""
    *_, last = parts_of(model)
    sides: list[Any] = [
        getattr(getattr(each, "tree_", None), "missing_go_to_left", None)
        for each in getattr(last, "estimators_", [last])
    ]
    ensembles = [node for node in graph.graph.node if node.op_type.startswith("TreeEnsemble")]
    if len(ensembles) != 1 or any(side is None for side in sides):
        return
    values = {attribute.name: attribute.ints for attribute in ensembles[0].attribute}
    nodes = zip(values["nodes_treeids"], values["nodes_nodeids"], strict=True)
    values["nodes_missing_value_tracks_true"][:] = [int(sides[tree][node]) for tree, node in nodes]


def converted(model: Any, example: pd.DataFrame, has_seen_blanks: bool) -> tuple[bytes, list[str]]:
    """`example` has the model's inputs, in its order. Also returns those that the graph has not dropped."""
    try:
        from skl2onnx import convert_sklearn
        from skl2onnx.common.data_types import FloatTensorType, StringTensorType

        register_boosters(model)
    except ImportError as error:
        raise ImportError(f"adding this model needs {error.name}: pip install 'hetra[sklearn]'") from error

    model = copy.deepcopy(model)
    spell_blanks_as_empty(model)
    is_text = [not pd.api.types.is_numeric_dtype(kind) for kind in example.dtypes]
    # A step that picks columns by name needs an input for each.
    picks = hasattr(model, "feature_names_in_") and any(hasattr(part, "transformers_") for part in parts_of(model))
    inputs = [("X", (StringTensorType if all(is_text) else FloatTensorType)([None, example.shape[1]]))]
    if picks or (any(is_text) and not all(is_text)):
        kinds = np.where(is_text, StringTensorType, FloatTensorType)
        inputs = [
            (str(name), kind([None, 1]))
            for name, kind in zip(getattr(model, "feature_names_in_", example.columns), kinds, strict=True)
        ]
    try:
        graph = convert_sklearn(model, initial_types=inputs, target_opset={"": 18, "ai.onnx.ml": 3})
    except (RuntimeError, NotImplementedError, ValueError, TypeError, AttributeError, AssertionError) as error:
        raise _core.DataError(f"skl2onnx cannot convert this {type(model).__name__}: {str(error)[:300]}") from error
    if has_seen_blanks:
        keep_blank_branches(model, graph)
    names = [str(name) for name in example.columns]
    if len(graph.graph.input) < len(inputs):
        kept = {letters(each.name) for each in graph.graph.input}
        names = [name for name in names if letters(name) in kept]
    return bytes(graph.SerializeToString()), names
