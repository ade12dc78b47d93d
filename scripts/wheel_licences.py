#!/usr/bin/env python3
"""wheel_licences.py FOLDER: adds the licence of each library in an unpacked wheel, and a list of them all.

It fails if a library's licence cannot be found.
"""

import re
import shutil
import subprocess
import sys
from collections import defaultdict
from importlib.metadata import distribution
from pathlib import Path

# Their code is in headers, and so becomes part of hetra's own files.
COMPILED_IN = """libboost-dev libcli11-dev libeigen3-dev libfast-float-dev libprotozero-dev nlohmann-json3-dev
    tao-pegtl-dev""".split()
ROBIN_MAP = "nanobind/ext/robin_map/include/tsl/robin_map.h"
INTRODUCTION = """# What this wheel carries

No licence has been chosen for hetra itself. The files below are those of the libraries in this wheel. Where one refers
to /usr/share/common-licenses, that text is in common-licenses. The libraries in hetra.libs are separate files, which
you may replace. `apt-get source NAME=VERSION` fetches the source of each from its distribution. The modules for Apache
Arrow and ONNX Runtime were compiled with those projects' headers, under the Apache 2.0 and MIT licences.

"""
COMMON = Path("/usr/share/common-licenses")


def package_of(library: Path) -> str:
    """auditwheel has put a hash into the file's name."""
    name = re.sub(r"-[0-9a-f]{8}(?=\.)", "", library.name, count=1)
    return subprocess.check_output(["dpkg-query", "--search", f"*/{name}"], text=True).split(":")[0]


def source_of(package: str) -> str:
    query = ["dpkg-query", "--show", "--showformat", "${source:Package} ${source:Version}\n", package]
    return subprocess.check_output(query, text=True).splitlines()[0]


def cuda_licences() -> list[Path]:
    """Where NVIDIA's installer, its Debian packages and its wheels put them."""
    toolkit = Path(shutil.which("nvcc") or "nvcc").resolve().parents[1]
    places = [*toolkit.glob("EULA.txt"), *Path("/usr/share/doc").glob("cuda-cudart-*/copyright")]
    places += [file for part in ("runtime", "cccl") for file in toolkit.glob(f"**/*cuda_{part}-*/licenses/*")]
    if not places:
        sys.exit(f"the wheel has CUDA's runtime, but its licence is neither {toolkit}/EULA.txt nor in /usr/share/doc")
    return places


def main() -> None:
    wheel = Path(sys.argv[1])
    folder = wheel / "hetra/licences"
    rows = ["| Component | In the wheel as | Source package | Licence |", "|---|---|---|---|"]

    def add(name: str, carried: str, source: str, licence: Path) -> None:
        (folder / name).mkdir(parents=True, exist_ok=True)
        if not licence.is_relative_to(folder):
            shutil.copy(licence, folder / name)
        rows.append(f"| {name} | {carried} | {source} | [{licence.name}]({name}/{licence.name}) |")

    files = defaultdict(list, {package: ["compiled in"] for package in COMPILED_IN})
    for library in sorted((wheel / "hetra.libs").iterdir()):
        files[package_of(library)].append(library.name)
    if (wheel / "hetra/lib/hetra/converters/udunits").exists():
        files["libudunits2-data"].append("its table of units")
    for package, carried in sorted(files.items()):
        add(package, ", ".join(carried), source_of(package), Path("/usr/share/doc", package, "copyright"))

    nanobind = distribution("nanobind")
    licence = next(file for file in nanobind.files or [] if file.name == "LICENSE")
    add("nanobind", "compiled in", f"nanobind {nanobind.version}", Path(str(licence.locate())))
    # This header starts with its licence.
    add("robin-map", "compiled in", "part of nanobind", Path(str(nanobind.locate_file(ROBIN_MAP))))
    if (wheel / "hetra/lib/hetra/lib_lightgbm.so").exists():
        add("lightgbm", "lib_lightgbm.so", "LightGBM's own wheel", folder / "lightgbm/LICENSE.txt")
    if (folder / "libxls").exists():
        add("libxls", "compiled in", "part of r-cran-readxl 1.4.5", folder / "libxls/LICENSE.txt")
    if (wheel / "hetra/lib/hetra/cuda.so").exists():
        for number, file in enumerate(cuda_licences(), 1):
            add(f"cuda-{number}", "CUDA's runtime and Thrust, compiled in", "CUDA Toolkit 13", file)
    shutil.copytree(COMMON, folder / "common-licenses")
    (folder / "README.md").write_text(INTRODUCTION + "\n".join(rows) + "\n")


if __name__ == "__main__":
    main()
