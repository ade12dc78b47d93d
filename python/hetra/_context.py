"""Where calls run, and how options and notes pass between Python and the library."""

import sys
import time
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

from hetra import _core

Progress = Callable[[str, float], object]


class Note(UserWarning):
    """What the command line would say on standard error, such as that rows were dropped."""


def warn(notes: Iterable[str]) -> None:
    for note in notes:
        warnings.warn(note, Note, stacklevel=3)


def option_text(**options: object) -> str:
    """An option that is None is left to the library's default."""
    return " ".join(f"{name}={value}" for name, value in options.items() if value is not None)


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

    `memory_budget` is in bytes, and `stream` is the address of a CUDA stream. `progress` is False for silence, or
    a function of the stage and the fraction done, which cancels the call by raising an exception.
    """

    device: Literal["auto", "cpu", "cuda"] | None = None
    threads: int | None = None
    gpu: int | None = None
    memory_budget: int | None = None
    stream: int | None = None
    progress: bool | Progress = True


def note_fallback(cause: str) -> None:
    warnings.warn(f"going on with the CPU: {cause}", Note, stacklevel=3)


def started(context: Context | None) -> _core.Context:
    given = context or Context()
    options = option_text(device=given.device, threads=given.threads, gpu=given.gpu, memory_budget=given.memory_budget)
    if isinstance(given.progress, bool):
        return _core.Context(options, given.stream, ProgressLog() if given.progress else None, note_fallback)
    return _core.Context(options, given.stream, given.progress, note_fallback)
