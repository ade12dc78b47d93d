"""SimpleImputer for numbers, in ONNX. skl2onnx's own leaves out the indicators, and knows only single precision."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from skl2onnx import update_registered_converter
from skl2onnx.algebra import onnx_ops as ops
from skl2onnx.common.data_types import guess_numpy_type, guess_proto_type
from sklearn.impute import SimpleImputer


class NumberImputer(SimpleImputer):  # type: ignore[misc, unused-ignore]
    """A class of its own, so that the converter below does not serve the user's other conversions."""


def columns_of(imputer: Any) -> tuple[Any, Any]:
    """The columns that it keeps, and those that get an indicator. It drops one that had no value at all."""
    indicated = imputer.indicator_.features_ if imputer.add_indicator else []
    return np.flatnonzero(~np.isnan(imputer.statistics_.astype(float))), np.array(indicated, dtype=np.int64)


def write_shape(operator: Any) -> None:
    width = sum(map(len, columns_of(operator.raw_operator)))
    operator.outputs[0].type = type(operator.inputs[0].type)([operator.inputs[0].get_first_dimension(), width])


def write_nodes(scope: Any, operator: Any, container: Any) -> None:
    imputer, values, version = operator.raw_operator, operator.inputs[0], {"op_version": container.target_opset}
    kept, indicated = columns_of(imputer)
    is_blank = ops.OnnxIsNaN(values, **version)
    filled = ops.OnnxWhere(is_blank, imputer.statistics_.astype(guess_numpy_type(values.type)), values, **version)
    flags = ops.OnnxCast(is_blank, to=guess_proto_type(values.type), **version)
    both = ops.OnnxConcat(filled, flags, axis=1, **version)
    chosen = np.r_[kept, len(imputer.statistics_) + indicated]
    ops.OnnxGather(both, chosen, axis=1, output_names=operator.outputs[:1], **version).add_to(scope, container)


def convert_imputers_of(parts: Iterable[Any]) -> None:
    """Changes the class of these parts, which must be copies."""
    update_registered_converter(NumberImputer, "HetraNumberImputer", write_shape, write_nodes)
    for part in parts:
        if type(part) is SimpleImputer and pd.isna(part.missing_values) and part.statistics_.dtype.kind in "fiu":
            part.__class__ = NumberImputer
