"""From a fitted scikit-learn model to ONNX."""

from typing import Any

import numpy as np
import pandas as pd

from hetra import _core


def input_columns(model: Any, columns: list[str]) -> list[str]:
    """The specification's columns in the order in which the model takes them."""
    names = [str(name) for name in getattr(model, "feature_names_in_", columns)]
    extra = {name.lower() for name in columns} - {name.lower() for name in names}
    if extra:
        raise _core.DataError(f"the specification has the column '{min(extra)}', which the model does not take")
    return names


def converted(model: Any, columns: list[str]) -> bytes:
    try:
        from skl2onnx import to_onnx
        from sklearn.compose import ColumnTransformer
        from sklearn.utils.validation import check_is_fitted
    except ImportError as error:
        raise ImportError("adding a scikit-learn model needs skl2onnx: pip install 'hetra[sklearn]'") from error

    check_is_fitted(model)
    if getattr(model, "n_features_in_", len(columns)) != len(columns):
        raise _core.DataError(
            f"the model takes {model.n_features_in_} inputs, and the specification has {len(columns)} columns"
        )
    example = np.zeros((1, len(columns)), dtype=np.float32)
    # A step that picks columns by name needs an input for each.
    picks = any(isinstance(step, ColumnTransformer) for _, step in getattr(model, "steps", []))
    try:
        graph = to_onnx(
            model, pd.DataFrame(example, columns=columns) if picks and hasattr(model, "feature_names_in_") else example
        )
    except (RuntimeError, NotImplementedError, ValueError, TypeError) as error:
        raise _core.DataError(f"skl2onnx cannot convert this {type(model).__name__}: {str(error)[:300]}") from error
    return bytes(graph.SerializeToString())
