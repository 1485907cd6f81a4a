"""The verification back end: scoring, normalisation, calibration and metrics. It needs no torch."""

from pyrfn.data.trials import Scores, Trials
from pyrfn.scoring.assessment import Assessment
from pyrfn.scoring.backends import Cosine, CropDistance, score
from pyrfn.scoring.bootstrap import bootstrap_eer
from pyrfn.scoring.calibration import Calibration
from pyrfn.scoring.cohorts import EmbeddingCohort, ScoreCohort
from pyrfn.scoring.embeddings import Embeddings
from pyrfn.scoring.metrics import Costs, Detection
from pyrfn.scoring.normalisation import normalize
from pyrfn.scoring.plda import Plda
from pyrfn.scoring.rnorm.matrix import ScoreMatrix
from pyrfn.scoring.rnorm.model import RNorm

__all__ = [
    "Assessment",
    "Calibration",
    "Cosine",
    "Costs",
    "CropDistance",
    "Detection",
    "EmbeddingCohort",
    "Embeddings",
    "Plda",
    "RNorm",
    "ScoreCohort",
    "ScoreMatrix",
    "Scores",
    "Trials",
    "bootstrap_eer",
    "normalize",
    "score",
]
