"""Run by the first release's own code, in its checkout: writes one of everything into a folder."""

import sys
from pathlib import Path

from pyrfn.scoring import Plda, RNorm, Trials, score
from pyrfn.training import loop
from tests import helpers

work = Path(sys.argv[1])
helpers.make_tiny_corpus(work)
helpers.run_stages(work, method="rfn mine:Centre")
helpers.run_stages(work, method="ln", seeds="1", epochs="3")
epoch = loop.Trainer.epoch
loop.Trainer.epoch = lambda self, number: epoch(self, number) if number < 2 else sys.exit()
try:
    helpers.run_stages(work, method="ln", epochs="3")
except SystemExit:
    assert (work / "exp/tiny/bcresnet1_ln/seed0/checkpoint.safetensors").exists()

embeddings, utt2spk = helpers.speaker_embeddings(12, 5)
plda = Plda.fit(embeddings, utt2spk, 6)
plda.save(work / "plda.safetensors")
score(Trials.of([("s00-0", "s00-1", True)]), embeddings, plda).write(work / "plda.scores")
rnorm = RNorm().fit(*helpers.correlated_scores("dev", list(range(8)) * 6))
rnorm.save(work / "rnorm.safetensors")
rnorm.transform(helpers.correlated_scores("test", list(range(8)), seed=1)[0]).write(
    work / "rnorm.scores"
)
