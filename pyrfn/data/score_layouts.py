"""Which columns of a score file are the ids and the score. Toolkits order them differently."""

from collections.abc import Sequence
from enum import Enum, auto

import pyarrow as pa
import pyarrow.compute as pc

from pyrfn.errors import UserError

TARGET = {"target", "tgt", "true", "1", "1.0"}
NONTARGET = {"nontarget", "non-target", "imp", "impostor", "false", "0", "0.0", "-1"}
LABELS = TARGET | NONTARGET
INTEGER = r"^[-+]?\d+$"
# Loose, so that a column of faulty scores is still found, and its fault is named.
NUMBER = r"(?i)^[-+]?([\d.,]*\d[.,]?(e[-+]?\d+)?|nan|inf)$"


class Kind(Enum):
    LABEL_WORD = auto()
    LABEL_NUMBER = auto()  # labels, or hard decisions given as scores
    INTEGER = auto()  # scores, or ids
    FRACTION = auto()
    WORD = auto()


LABEL = (Kind.LABEL_WORD, Kind.LABEL_NUMBER)
NUMERIC = (Kind.LABEL_NUMBER, Kind.INTEGER, Kind.FRACTION)


def find_layout(columns: Sequence[pa.StringArray], name: str) -> tuple[int, int, int]:
    """The positions of the enrolment id, the test id and the score, from the first lines."""
    first, second, third, fourth, *_ = [*map(_kind, columns[:4]), None]
    if fourth in NUMERIC:
        if third == fourth == Kind.LABEL_NUMBER:
            raise UserError(
                f"{name}: columns 3 and 4 both hold only 0 and 1, so either could be the score; "
                "write 'enrol test score'"
            )
        if first in LABEL and third in (Kind.WORD, Kind.INTEGER) and fourth not in LABEL:
            return 1, 2, 3  # a VoxCeleb list with the scores pasted on
        if third in LABEL or (third == Kind.WORD and first != Kind.FRACTION):
            return 0, 1, 3  # SpeechBrain's, and NIST's with its side
    leads = first == Kind.FRACTION or (first in NUMERIC and third == Kind.WORD)
    if leads and third not in (Kind.FRACTION, Kind.LABEL_WORD):  # VoxSRC's
        return (2, 3, 0) if fourth and second in LABEL else (1, 2, 0)
    return 0, 1, 2


def _kind(words: pa.StringArray) -> Kind:
    distinct = pc.unique(words)

    def share(pattern: str) -> float:
        return pc.mean(pc.match_substring_regex(distinct, pattern)).as_py()

    numeric = share(NUMBER) >= 0.5
    if len(distinct) < 20 and {word.lower() for word in distinct.to_pylist()} <= LABELS:
        return Kind.LABEL_NUMBER if numeric else Kind.LABEL_WORD
    if not numeric:
        return Kind.WORD
    return Kind.INTEGER if share(INTEGER) == 1 else Kind.FRACTION
