"""z, t, zt, s and adaptive s-norm."""

from typing import Literal, get_args

from pyrfn.data.trials import Scores
from pyrfn.errors import UserError, suggest
from pyrfn.scoring.cohorts import Cohort

Norm = Literal["znorm", "tnorm", "ztnorm", "snorm", "asnorm"]


def normalize(method: Norm, scores: Scores, cohort: Cohort, top: int = 300) -> Scores:
    """Standardise scores by impostors' scores. `top` is how many of them `asnorm` keeps."""
    if method not in get_args(Norm):
        raise UserError(f"unknown normalisation '{method}'; {suggest(method, get_args(Norm))}")
    if method == "ztnorm":
        return normalize("tnorm", normalize("znorm", scores, cohort), cohort.z_normalised())
    kept = top if method == "asnorm" else None
    sides = []
    if method != "tnorm":
        moments = cohort.of_enrolments(scores.enrol.names, kept)
        sides.append(moments.standardise(scores.values, scores.enrol))
    if method != "znorm":
        moments = cohort.of_tests(scores.test.names, kept)
        sides.append(moments.standardise(scores.values, scores.test))
    return scores.with_values(sum(sides[1:], sides[0]) / len(sides))
