"""scikit-build-core, after fetching the optional libraries that the system lacks. CMake itself downloads nothing."""

import ctypes.util
import os
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from scikit_build_core import build

ROOT = Path(__file__).resolve().parents[1]
# For each of scripts/fetch-*, its library, its folder in the build and its CMake option.
OPTIONAL = {
    "arrow": ("parquet", "arrow", "HETRA_ARROW"),
    "libxls": ("xlsreader", "xls", "HETRA_EXCEL"),
    "lightgbm": ("_lightgbm", "lightgbm", "HETRA_LIGHTGBM"),
    "onnxruntime": ("onnxruntime", "onnxruntime", "HETRA_ONNX"),
}

Hook = Callable[[str, dict[str, Any] | None, str | None], str]


def after_fetching(hook: Hook) -> Hook:
    def run(
        wheel_directory: str, config_settings: dict[str, Any] | None = None, metadata_directory: str | None = None
    ) -> str:
        settings = config_settings or {}
        with tempfile.TemporaryDirectory() as scratch:
            folder = os.environ.get("SKBUILD_BUILD_DIR") or settings.get("build-dir") or scratch
            for script, (library, name, option) in OPTIONAL.items():
                is_wanted = settings.get(f"cmake.define.{option}") != "OFF"
                if is_wanted and not ctypes.util.find_library(library):
                    subprocess.run(["bash", ROOT / f"scripts/fetch-{script}", Path(folder, name)], check=False)
            return hook(wheel_directory, settings | {"build-dir": folder}, metadata_directory)

    return run


build_wheel = after_fetching(build.build_wheel)
build_editable = after_fetching(build.build_editable)


def __getattr__(name: str) -> Any:
    return getattr(build, name)
