"""Finding an id among those of another file, which another toolkit may have spelt."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pyrfn.errors import UserError, some_of

DECORATION = re.compile(r"^(test|enroll)/|\.(wav|flac|m4a|mp3|ogg|opus|sph)$")


def bare(key: str) -> str:
    """Kaldi's id for a path in CN-Celeb's or VoxCeleb's lists: `test/a/b.wav` is `a-b`."""
    return DECORATION.sub("", key).replace("/", "-")


def positions(wanted: Sequence[str], present: Sequence[str]) -> NDArray[np.int64]:
    """Each wanted id's index in `present`: itself, else the only one that is the same when bare.

    An id with neither gets -1.
    """
    exact = {key: index for index, key in enumerate(present)}
    found = np.array([exact.get(key, -1) for key in wanted], dtype=np.int64)
    if len(absent := np.flatnonzero(found < 0).tolist()):
        alike = defaultdict(list)
        for key, index in exact.items():
            alike[bare(key)].append(index)
        for at in absent:
            if len(matches := alike.get(bare(wanted[at]), [])) == 1:
                found[at] = matches[0]
    return found


def locate(wanted: Sequence[str], present: Sequence[str], lack: str) -> NDArray[np.int64]:
    """As `positions`, where all must be found. `lack` starts the message: "x.scp: has no line"."""
    found = positions(wanted, present)
    if missing := [wanted[at] for at in np.flatnonzero(found < 0).tolist()]:
        raise UserError(
            f"{lack} for {len(missing):,} of the {len(wanted):,} ids asked for: "
            f"{some_of(missing)}; add them, or drop their trials"
        )
    return found
