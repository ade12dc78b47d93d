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


def members_of(model: Any) -> Iterator[Any]:
    """Those, and the members of any ensemble among them."""
    for part in parts_of(model):
        yield part
        members = [*getattr(part, "estimators_", []), *getattr(part, "calibrated_classifiers_", [])]
        for member in [
            *members,
            *(getattr(part, name, None) for name in ("final_estimator_", "estimator_", "estimator")),
        ]:
            yield from () if member is None else members_of(member)


def library_of(model: Any) -> str:
    """Of its class, or of one that the user's own derives from."""
    libraries = [each.__module__.partition(".")[0] for each in type(model).__mro__]
    return next((name for name in libraries if name in ("xgboost", "lightgbm")), libraries[0])


def chosen_estimator(model: Any) -> Any:
    """The model, with each search for settings replaced by the estimator that it chose."""
    if hasattr(model, "best_estimator_"):
        return chosen_estimator(model.best_estimator_)
    if hasattr(model, "steps"):
        model = copy.copy(model)
        model.steps = [(name, chosen_estimator(step)) for name, step in model.steps]
    return model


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

    for part in members_of(model):
        library = library_of(part)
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


def precisions_for(model: Any) -> list[Any]:
    """The types in which to try a pipeline's first steps, the better one first.

    XGBoost's thresholds are values of its table. After a scaler in single precision, half of the rows that have
    such a value fall on the wrong side.
    """
    return [np.float64, np.float32] if len(getattr(model, "steps", [])) > 1 else [np.float32]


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


def converted(model: Any, example: pd.DataFrame, has_seen_blanks: bool, precision: Any) -> tuple[bytes, list[str]]:
    """`example` has the model's inputs, in its order. Also returns those that the graph has not dropped."""
    try:
        from skl2onnx import convert_sklearn
        from skl2onnx.common.data_types import DoubleTensorType, FloatTensorType, StringTensorType
        from skl2onnx.sklapi import CastTransformer

        from hetra._onnx_imputer import convert_imputers_of

        register_boosters(model)
    except ImportError as error:
        raise ImportError(f"adding this model needs {error.name}: pip install 'hetra[sklearn]'") from error

    model = copy.deepcopy(model)
    spell_blanks_as_empty(model)
    for part in members_of(model):
        # onnxmltools knows XGBoost's inputs only by their numbers.
        if library_of(part) == "xgboost" and part.__sklearn_is_fitted__():
            part.get_booster().feature_names = None
    convert_imputers_of(parts_of(model))
    number_type = DoubleTensorType if precision == np.float64 else FloatTensorType
    if precision == np.float64:
        model.steps.insert(-1, ("single precision", CastTransformer(dtype=np.float32)))
    is_text = [not pd.api.types.is_numeric_dtype(kind) for kind in example.dtypes]
    # A step that picks columns by name needs an input for each.
    picks = hasattr(model, "feature_names_in_") and any(hasattr(part, "transformers_") for part in parts_of(model))
    inputs = [("X", (StringTensorType if all(is_text) else number_type)([None, example.shape[1]]))]
    if picks or (any(is_text) and not all(is_text)):
        kinds = np.where(is_text, StringTensorType, number_type)
        inputs = [
            (str(name), kind([None, 1]))
            for name, kind in zip(getattr(model, "feature_names_in_", example.columns), kinds, strict=True)
        ]
    try:
        graph = convert_sklearn(model, initial_types=inputs, target_opset={"": 18, "ai.onnx.ml": 3})
    except (
        RuntimeError,
        NotImplementedError,
        ValueError,
        TypeError,
        AttributeError,
        AssertionError,
        KeyError,
    ) as error:
        raise _core.DataError(f"skl2onnx cannot convert this {type(model).__name__}: {str(error)[:300]}") from error
    if has_seen_blanks:
        keep_blank_branches(model, graph)
    names = [str(name) for name in example.columns]
    if len(graph.graph.input) < len(inputs):
        kept = {letters(each.name) for each in graph.graph.input}
        names = [name for name in names if letters(name) in kept]
    return bytes(graph.SerializeToString()), names
