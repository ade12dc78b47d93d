"""A seeded table for every feature of a mixed model at once."""

import math
import random

COLUMNS = ["patient", "clinic", "rater", "t", "x", "w", "one", "y", "count", "yes"]


def visits():
    """Sixty patients in ten clinics, with uneven times, AR(1) noise, weights, and raters who cross them."""
    draw = random.Random(7)

    def normals(count, deviation):
        return [deviation * (sum(draw.random() for _ in range(12)) - 6) for _ in range(count)]

    clinics, raters = ([normals(2, 0.6) for _ in range(count)] for count in (10, 8))
    rows = []
    for patient in range(60):
        own, noise, t = normals(2, 0.7), normals(1, 1)[0], 0
        for _ in range(12):
            gap, rater, w = (1 + int(top * draw.random()) for top in (3, 8, 3))
            t += gap
            x, innovation = normals(2, 1)
            noise = 0.7**gap * noise + math.sqrt(1 - 0.49**gap) * innovation
            mean = 0.4 * x + sum(a + b * x for a, b in (own, clinics[patient % 10], raters[rater - 1]))
            count = sum(draw.random() < math.exp(min(mean / 2, 3)) / 100 for _ in range(100))
            yes = int(draw.random() * (1 + math.exp(-mean)) < 1)
            numbers = [t, round(x, 3), w, 1, round(mean + noise / math.sqrt(w), 4), count, yes]
            rows.append(dict(zip(COLUMNS, [f"p{patient}", f"c{patient % 10}", f"r{rater}", *numbers], strict=True)))
    return rows
