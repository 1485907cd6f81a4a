"""A control learns nothing. A run that does not beat it has shown nothing either."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pyrfn.data.balance import is_unequal
from pyrfn.report.statistics import clip_scores, paired_difference


def commonest_class(
    labels: Sequence[str], predicted: Sequence[str], units: Sequence[str]
) -> dict[str, Any]:
    """`control` of a classifier's results. Unequal classes are judged by balanced accuracy."""
    sizes = Counter(sorted(labels))
    [(name, count)], balanced = sizes.most_common(1), is_unequal(sizes)
    lead = clip_scores(labels, predicted, balanced) - 100 * (
        1 / len(sizes) if balanced else count / len(labels)
    )
    found = paired_difference(lead[None], units)
    return {
        "name": f"always answering '{name}'",
        "overall": 100 * count / len(labels),
        # With one class there is nothing to tell apart.
        "is_beaten": len(sizes) == 1 or bool(np.round(found.mean, 9) > (found.half_width or 0)),
    }


def unbeaten_control(results: Mapping[str, Any]) -> str | None:
    """The end of a sentence about a run, if it needs one."""
    control = results.get("control")
    if not control or control["is_beaten"]:
        return None
    return f"does not clearly beat {control['name']}"
