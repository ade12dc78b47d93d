"""Keyword arguments, taken from the library's one table of each job's options."""

import inspect
import json
import keyword
import os
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from hetra import _core
from hetra._tables import name_list

Function = TypeVar("Function", bound=Callable[..., Any])

ANNOTATIONS = {
    "flag": "bool",
    "integer": "int",
    "number": "float",
    "text": "str",
    "texts": "Names",
    "columns": "Names",
    "weights": "Mapping[str, float]",
    "pairs": "Mapping[str, Names]",
}


def keyword_of(option: dict[str, Any]) -> str:
    """One that the command line repeats, such as --tag, is a plural here."""
    name: str = option["name"].replace("-", "_")
    if option["type"] in ("texts", "weights") and name != "na":
        return name + "s"
    return name + "_" if keyword.iskeyword(name) else name


JOBS = {job: {keyword_of(each): each for each in options} for job, options in json.loads(_core.catalogue()).items()}


def pair_texts(name: str, value: Any) -> list[str]:
    """A mapping within a mapping renames a column's levels."""
    if isinstance(value, Mapping):
        return [f"{name}:{mine}={theirs}" for mine, theirs in value.items()]
    return [f"{name}={','.join(name_list(value))}"]


def texts_of(kind: str, value: Any) -> list[str]:
    if kind in ("texts", "columns"):
        return name_list(value)
    if kind == "weights":
        return [f"{column}={weight}" for column, weight in dict(value).items()]
    if kind == "pairs":
        return (
            [text for entry in value.items() for text in pair_texts(*entry)]
            if isinstance(value, Mapping)
            else name_list(value)
        )
    if kind == "text":
        return name_list(os.fspath(value) if isinstance(value, os.PathLike) else value)
    return [str(bool(value) if kind == "flag" and not isinstance(value, str) else value)]


def given(job: str, arguments: Mapping[str, Any]) -> list[tuple[str, str]]:
    """As the library takes them. An argument that is None is left to its default."""
    values = []
    for name, value in arguments.items():
        # A mapping reads as well in the plural: `units` for --unit.
        if JOBS[job].get(name.removesuffix("s"), {}).get("type") == "pairs":
            name = name.removesuffix("s")
        if name not in JOBS[job]:
            raise TypeError(f"{job}() got an unexpected keyword argument '{name}'")
        option = JOBS[job][name]
        if value is not None:
            values += [(option["name"], text) for text in texts_of(option["type"], value)]
    return values


def annotation_of(option: dict[str, Any]) -> str:
    return f"Literal{option['words']}" if option["type"] == "word" else ANNOTATIONS[option["type"]]


def takes(job: str) -> Callable[[Function], Function]:
    """Puts the job's options in place of `**options`, for `help` and for completion."""

    def described(function: Function) -> Function:
        signature = inspect.signature(function)
        own = [each for each in signature.parameters.values() if each.kind != each.VAR_KEYWORD]
        options = {name: option for name, option in JOBS[job].items() if name not in signature.parameters}
        keywords = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation_of(option))
            for name, option in options.items()
        ]
        lines = [
            f"{name}: {option['help']}" + (f" (by default {option['default']})" if option["default"] else "")
            for name, option in options.items()
        ]
        function.__dict__["__signature__"] = signature.replace(parameters=own + keywords)
        function.__doc__ = "\n".join([inspect.cleandoc(function.__doc__ or ""), "", *lines])
        return function

    return described
