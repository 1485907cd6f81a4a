import json
import math

import pytest
import torch
from torch.testing import assert_close

from pyrfn import build_backbone
from pyrfn.data.audio import read_audio
from pyrfn.errors import UserError
from pyrfn.model.backbones import BACKBONES
from pyrfn.model.methods.registry import METHODS
from pyrfn.model.model import Model
from tests.helpers import first_batch, plan_for, run_stages, trainer_for

REFUSALS = {("cnn_trad_fpool3", name): "no batch norm" for name in ("bin", "bifn")}
REFUSALS["ecapa_tdnn", "bifn"] = "frequency axis"
NARROW = {"resnet34": "backbone_options.width=4", "ecapa_tdnn": "backbone_options.width=16"}
pytestmark = pytest.mark.usefixtures("always_fused")


EVERY_BACKBONE, EVERY_METHOD = ["bcresnet1", *BACKBONES], [*METHODS, "rfn+freq_mixstyle+dir"]


@pytest.mark.parametrize("backbone", EVERY_BACKBONE)
@pytest.mark.parametrize("method", EVERY_METHOD)
def test_every_method_takes_a_step_with_every_backbone(work, backbone, method):
    options = {"backbone": backbone, "method": method, "set": NARROW.get(backbone, "")}
    if reason := REFUSALS.get((backbone, method)):
        with pytest.raises(UserError, match=reason):
            plan_for(work, **options)
        return
    trainer = trainer_for(work, **options)
    assert trainer.step(first_batch(trainer), rate=0.0).isfinite()
    assert all(p.grad.isfinite().all() for p in trainer.model.parameters())
    assert trainer.model.eval()(torch.randn(2, trainer.data.samples)).isfinite().all()


@pytest.mark.parametrize(
    ("backbone", "method"),
    [*(("bcresnet1", one) for one in EVERY_METHOD), *((one, "rfn") for one in BACKBONES)],
)
@pytest.mark.slow
def test_a_saved_model_gives_what_the_recipe_got(work, backbone, method):
    options = {"backbone": backbone, "method": method, "set": NARROW.get(backbone, "")}
    _, [run] = run_stages(work, epochs="1", **options)
    results = json.loads(run.results.read_text())
    assert list(results["domains"]) == ["A", "B", "C"]
    assert math.isfinite(results["log_loss"]["overall"])

    # The saved model, from a waveform, gives what the recipe got from its archives.
    first = json.loads(run.predictions.read_text().splitlines()[0])
    samples = read_audio(work / f"data/tiny/audio/{first['utterance']}.wav").samples
    scores = Model.load(run.path)(torch.from_numpy(samples)[None]).log_softmax(1)[0]
    assert_close(scores, torch.tensor([*first["log_probabilities"].values()]), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("method", METHODS)
def test_silence_stays_finite_through_a_training_step(work, method, precision):
    trainer = trainer_for(work, method=method, set=f"train.precision={precision}")
    batch, zeros = first_batch(trainer), torch.zeros(6, trainer.data.samples)
    silence = zeros if trainer.data.store.waveforms else trainer.model.frontend(zeros)
    for inputs in (torch.cat([silence[:1], batch.inputs[1:]]), silence):
        assert trainer.step(batch._replace(inputs=inputs), rate=0.0).isfinite()
        assert all(p.grad.isfinite().all() for p in trainer.modules.parameters())


def test_the_order_of_a_combination_does_not_matter():
    for name in ("rfn+freq_mixstyle+pcen", "pcen+freq_mixstyle+rfn"):
        layers = [type(layer).__name__ for layer in build_backbone("bcresnet1", 2, name).site(0)]
        assert layers == ["EnergyNorm", "MixStatistics", "RFN"]


@pytest.mark.parametrize(
    ("method", "options", "reason"),
    [
        ("rfn+ifn", {}, "both normalise each instance"),
        ("bin+bifn", {}, "both replace the batch norms"),
        ("global_norm+global_freqnorm", {}, "both standardise"),
        ("mixup+csd", {}, "each defines the training loss"),
        ("rfn+global_norm", {}, "removes the level statistics"),
        ("ifn+freq_mixstyle", {}, "removes the frequency statistics"),
        ("rfn+freq_mixstyle", {"method_settings": {"rfn": {"relaxation": 0}}}, "frequency"),
        ("vanilla+rfn", {}, "name the other alone"),
        ("rfn+rfn", {}, "twice"),
        ("mixstyle", {"sites": "input"}, "no layer for the sites in use"),
        ("csd", {"num_domains": 1}, "two training domains"),
        ("crossgrad", {"num_domains": 1}, "two training domains"),
        ("freqmixstyle", {}, "did you mean 'freq_mixstyle'"),
        ("ifn", {"method_settings": {"rfn": {}}}, "not part of 'ifn'"),
    ],
)
def test_senseless_combinations_are_refused_with_the_reason(method, options, reason):
    with pytest.raises(UserError, match=reason):
        build_backbone("bcresnet1", 10, method, **options)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"method": "pcen", "set": "features.kind=mfcc"}, "not MFCCs"),
        ({"method": "pcen+crossgrad"}, "linear Mel energies"),
    ],
)
def test_methods_refuse_features_that_they_cannot_use(work, options, reason):
    with pytest.raises(UserError, match=reason):
        plan_for(work, **options)
