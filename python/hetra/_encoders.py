"""How a table of embeddings names its encoder."""

import re
from collections.abc import Iterable

NAME = re.compile(r"((?:text|images)-[0-9a-f]{12})#\d+")


def column_names(encoder: str, count: int) -> list[str]:
    return [f"{encoder}#{k}" for k in range(count)]


def encoder_of(columns: Iterable[str]) -> str | None:
    """Several are joined by a plus."""
    return "+".join(sorted({found[1] for name in columns if (found := NAME.fullmatch(name))})) or None
