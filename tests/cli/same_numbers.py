"""same_numbers.py A.json B.json: fails unless the two agree, with every number within 1e-8."""

import json
import math
import sys
from pathlib import Path


def agree(one, other):
    if isinstance(one, dict):
        return one.keys() == other.keys() and all(agree(one[key], other[key]) for key in one)
    if isinstance(one, list):
        return len(one) == len(other) and all(map(agree, one, other))
    return math.isclose(one, other, rel_tol=1e-8, abs_tol=1e-8) if isinstance(one, float) else one == other


if __name__ == "__main__" and not agree(*(json.loads(Path(path).read_text()) for path in sys.argv[1:])):
    sys.exit(f"{sys.argv[1]} and {sys.argv[2]} differ")
