"""The version and the hardware."""

import dataclasses
import json
from typing import Any

from hetra import _core
from hetra._context import Context, hardware, started


def info(*, check: bool = False, context: Context | None = None) -> dict[str, Any]:
    """The JSON of `hetra info`. With `check`, its "check" says whether every operation gave the known answers."""
    given = context or Context()
    # A GPU that fails must get as far as the report.
    lenient = dataclasses.replace(given, device="auto") if check else given
    found: dict[str, Any] = json.loads(_core.info(started(lenient), check, hardware(given)))
    return found
