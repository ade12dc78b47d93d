"""A runner's results.csv, and the paper's own values in the same form."""

import csv
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple


class Key(NamedTuple):
    table: str
    scenario: str
    setting: str
    method: str
    metric: str


Values = dict[Key, float]


def read_values(path: Path) -> Values:
    with path.open(newline="", encoding="utf-8") as file:
        return {Key(*(row[field] for field in Key._fields)): float(row["value"]) for row in csv.DictReader(file)}


def select(values: Values, **wanted: str) -> Values:
    return {key: value for key, value in values.items() if all(getattr(key, f) == v for f, v in wanted.items())}


def distinct(values: Values, field: str) -> list[str]:
    """In the order of the file."""
    return list(dict.fromkeys(getattr(key, field) for key in values))


@dataclass(frozen=True)
class Results:
    name: str  # "learnware" or "diffs" for the papers
    run: dict[str, Any]
    measured: Values
    published: Values


def load(folder: Path) -> Results:
    run = json.loads((folder / "run.json").read_text(encoding="utf-8"))
    if run["version"] > 1:
        raise ValueError(f"{folder / 'run.json'} has format version {run['version']}, and this script reads 1")
    name = run["program"].removeprefix("hetra_").removesuffix("_paper")
    published = Path(__file__).with_name(f"published_{name}.csv")
    return Results(name, run, read_values(folder / "results.csv"), read_values(published) if published.exists() else {})
