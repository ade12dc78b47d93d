"""A reuse that is kept, so that each further row gets the same answer in any batch."""

import os
from collections.abc import Sequence
from typing import Any

import pandas as pd

from hetra import _core
from hetra._context import Context, reported, started
from hetra._options import given, takes
from hetra._tables import Path, Table, index_of, named, open_table

__all__ = ["Predictor", "predict"]


class Predictor:
    """From `Market.predictor`. Its file is that of `hetra reuse --save`, and holds the models that it needs."""

    def __init__(self, core: _core.Predictor, details: dict[str, Any] | None = None) -> None:
        self._core = core
        self.details = details or {}
        """The JSON of the reuse that made it. A file does not keep it."""
        self.columns: list[str] = core.columns
        """Those that a table needs, under the learnwares' names."""
        self.classes: list[Any] = sorted(typed(core.classes))
        """None for a regression."""

    @classmethod
    def load(cls, path: Path) -> "Predictor":
        return cls(_core.Predictor.load(os.fspath(path)))

    @classmethod
    def from_bytes(cls, content: bytes) -> "Predictor":
        return cls(_core.Predictor.from_bytes(content))

    def save(self, path: Path) -> None:
        self._core.save(os.fspath(path))

    def to_bytes(self) -> bytes:
        """The contents of its file."""
        return self._core.to_bytes()

    @takes("apply")
    def predict(self, table: Table, *, context: Context | None = None, **options: Any) -> pd.DataFrame:
        """The frame of `Market.reuse`. A 2-D array or tensor must have just the predictor's `columns`."""
        rows = open_table(named(table, self.columns))
        *found, result = self._core.predict(started(context), rows, given("apply", options))
        return predictions_frame(found, reported(result), index_of(table))

    def __reduce__(self) -> tuple[Any, ...]:
        return Predictor.from_bytes, (self.to_bytes(),), {"details": self.details}

    def __repr__(self) -> str:
        outcome = f"{len(self.classes)} classes" if self.classes else "a number"
        return f"<Predictor of {outcome} from {len(self.columns)} columns>"


@takes("apply")
def predict(
    predictor: Predictor | Path, table: Table, *, context: Context | None = None, **options: Any
) -> pd.DataFrame:
    """Predicts a table with a saved predictor. The options are those of `hetra predict`."""
    loaded = predictor if isinstance(predictor, Predictor) else Predictor.load(predictor)
    return loaded.predict(table, context=context, **options)


def typed(labels: list[str]) -> pd.Index:
    """Whole numbers, if all of the labels spell one."""
    are_whole = all(label.removeprefix("-").isdecimal() and str(int(label)) == label for label in labels)
    return pd.Index([int(label) for label in labels] if are_whole else labels)


def predictions_frame(found: Sequence[Any], details: dict[str, Any], index: Any) -> pd.DataFrame:
    rows, classes, learnwares, doubt = found
    columns = {
        "prediction": typed(classes).take(rows[:, 0].astype(int)).to_numpy() if classes else rows[:, 0],
        "learnware": pd.Categorical.from_codes(rows[:, 1].astype(int), learnwares),
        "covered": rows[:, 2] > 0,
    }
    frame = pd.DataFrame(columns | dict(zip(doubt, rows[:, 3:].T, strict=True)), index=index)
    frame.attrs = details
    return frame
