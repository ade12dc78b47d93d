"""Where calls run, and how their notes reach Python."""

import json
import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from hetra import _core
from hetra._options import JOBS, given

Progress = Callable[[str, float], object]


class Note(UserWarning):
    """What the command line would say on standard error. Its `kind` is a word such as "dropped_rows"."""

    def __init__(self, text: str = "", kind: str = "") -> None:
        super().__init__(text)
        self.kind = kind


def reported(result: _core.Result) -> dict[str, Any]:
    """Warns of the result's notes, and gives its JSON."""
    for kind, text in result.notes:
        warnings.warn(Note(text, kind), stacklevel=3)
    details: dict[str, Any] = json.loads(result.json)
    return details


class ProgressLog:
    """Says nothing during short calls, and then adds a line now and then."""

    def __init__(self) -> None:
        self.start = time.monotonic()
        self.due = 3.0

    def __call__(self, stage: str, fraction: float) -> None:
        seconds = time.monotonic() - self.start
        if seconds >= self.due:
            print(f"hetra: {seconds:.0f} s, {stage}" + (f" {fraction:.0%}" if fraction else ""), file=sys.stderr)
            self.due = seconds + 10


@dataclass(frozen=True)
class Context:
    """The hardware for a call. It may be shared between threads.

    `memory_budget` is in bytes, or else `memory` in GiB. `stream` is the address of a CUDA stream. `progress` is
    False for silence, or a function of the stage and the fraction done, which cancels the call by raising.
    """

    device: Literal["auto", "cpu", "cuda"] | None = None
    threads: int | None = None
    gpu: int | None = None
    memory_budget: int | None = None
    stream: int | None = None
    progress: bool | Progress = True
    memory: float | None = None


def release_gpu_memory() -> None:
    """Gives back the GPU memory and pinned memory that hetra keeps between calls, as for another library to use."""
    _core.release_kept_gpus()


def note_fallback(cause: str) -> None:
    warnings.warn(Note(f"going on with the CPU: {cause}", "fallback"), stacklevel=3)


def hardware(context: Context) -> list[tuple[str, str]]:
    return given("context", {name: getattr(context, name) for name in JOBS["context"]})


def started(context: Context | None) -> _core.Context:
    chosen = context or Context()
    if isinstance(chosen.progress, bool):
        return _core.Context(hardware(chosen), chosen.stream, ProgressLog() if chosen.progress else None, note_fallback)
    return _core.Context(hardware(chosen), chosen.stream, chosen.progress, note_fallback)
