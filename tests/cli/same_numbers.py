"""same_numbers.py A.json B.json TOLERANCE: fails unless the two agree, with every number within the tolerance."""

import json
import math
import sys
from pathlib import Path


def agree(one, other, tolerance=1e-8):
    if isinstance(one, dict):
        return one.keys() == other.keys() and all(agree(one[key], other[key], tolerance) for key in one)
    if isinstance(one, list):
        return len(one) == len(other) and all(agree(*pair, tolerance) for pair in zip(one, other, strict=True))
    return math.isclose(one, other, rel_tol=tolerance, abs_tol=tolerance) if isinstance(one, float) else one == other


if __name__ == "__main__":
    *paths, tolerance = sys.argv[1:]
    # A checksum changes with the last digit of any number.
    if not agree(*(json.loads(Path(path).read_text()) | {"checksum": None} for path in paths), float(tolerance)):
        sys.exit(f"{paths[0]} and {paths[1]} differ")
