"""How often a report's 95% interval holds the true difference, in simulated comparisons."""

import sys
from itertools import product

import numpy as np
from scipy.special import ndtr

from pyrfn.report.statistics import paired_difference
from pyrfn.report.text import plain_table

SKILLS = (1.5, 1.2)  # of the method and its baseline, in the units of a clip's own noise
SPREADS = [(0, 0), (0.1, 0.2), (0.25, 0.1), (0.05, 0.4)]  # of a skill over seeds, and over units


def coverage(seeds, sizes, seed_std, unit_std, tables, chance):
    """A clip is right if a sum of normal effects is positive, so the true accuracy is known."""
    unit = np.repeat(np.arange(len(sizes)), sizes)
    spread = np.sqrt(2 + 0.5**2 + seed_std**2 + unit_std**2)
    truth, covered = 100 * (ndtr(SKILLS[0] / spread) - ndtr(SKILLS[1] / spread)), 0
    for _ in range(tables):
        ease = chance.normal(0, 1, len(unit)) + chance.normal(0, 0.5, len(sizes))[unit]
        skills = np.reshape(SKILLS, (2, 1, 1)) + chance.normal(0, seed_std, (2, seeds, 1))
        skills = skills + chance.normal(0, unit_std, (2, 1, len(sizes)))[..., unit]
        ours, theirs = 100.0 * (ease + skills + chance.normal(size=skills.shape) > 0)
        found = paired_difference(ours - theirs, unit)
        covered += abs(found.mean - truth) <= (found.half_width or 0)
    return 100 * covered / tables


def main(tables):
    chance = np.random.default_rng(0)
    test_sets = {
        "55 sources of 9 clips": [9] * 55,
        "60 uneven speakers": np.ceil(chance.exponential(20, 60)).astype(int),
        "6 speakers of 100 clips": [100] * 6,
    }
    cells = [["Test set", "Seeds", *(f"σ {a}, {b}" for a, b in SPREADS)]]
    for (name, sizes), seeds in product(test_sets.items(), (3, 10)):
        found = (coverage(seeds, sizes, *spreads, tables, chance) for spreads in SPREADS)
        cells.append([name, str(seeds), *(f"{share:.1f}" for share in found)])
    print(plain_table(cells, 1))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 2000)
