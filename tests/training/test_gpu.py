"""What only a real card can show. `benchmarks/gpu.sh` runs these."""

import pytest
import torch
from torch.testing import assert_close

from pyrfn import build_backbone
from pyrfn.model.device import find_device
from pyrfn.model.methods.registry import METHODS
from pyrfn.runs import Run
from pyrfn.training import replay
from tests.helpers import tiny_encoder, trainer_for
from tests.training.test_loop import KEYWORD_STYLE
from tests.training.test_phases import TWO_PHASES, speaker_trainer
from tests.training.test_replay import DRAWS_ON_CPU, SETTINGS, with_an_earlier_run

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")

BACKBONES = [
    "bcresnet1",
    "cnn_trad_fpool3",
    "cpresnet",
    "cpmobile",
    "fast_resnet34",
    "resnet34",
    "ecapa_tdnn",
]


def assert_replaying_changes_no_bit(new_trainer, folder, monkeypatch, *, replays=True):
    """It also shows that a seed repeats."""
    (first := new_trainer()).fit(Run(folder / "replayed"))
    assert (first.replay._recording is not None) == replays
    monkeypatch.setattr(replay, "LARGEST_SHARE", 0)
    (second := new_trainer()).fit(Run(folder / "launched"))
    assert second.replay._recording is None
    assert_close(first.modules.state_dict(), second.modules.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("method", [name for name in METHODS if name != "swad"])
def test_replaying_a_method(work, monkeypatch, method, precision):
    settings = f"train.batch_size=2 train.precision={precision} augment.specaugment.masks=1"
    backbone = {"float32": "bcresnet1", "bfloat16": "fast_resnet34"}[precision]  # the two layouts

    def new_trainer():
        return trainer_for(work, backbone=backbone, method=method, ngpu=1, set=settings)

    replays = method != DRAWS_ON_CPU
    assert_replaying_changes_no_bit(new_trainer, work, monkeypatch, replays=replays)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("backbone", BACKBONES)
def test_replaying_a_backbone(work, monkeypatch, backbone, precision):
    settings = f"{KEYWORD_STYLE} train.precision={precision} train.learning_rate=1e-3"

    def new_trainer():
        return trainer_for(work, backbone=backbone, method="rfn", epochs="4", ngpu=1, set=settings)

    assert_replaying_changes_no_bit(new_trainer, work, monkeypatch)


@pytest.mark.parametrize("settings", SETTINGS)
def test_replaying_a_setting(work, monkeypatch, settings):
    own = f"{with_an_earlier_run(work, settings)} train.batch_size=2"

    def new_trainer():
        return trainer_for(work, method="rfn", epochs="4", ngpu=1, set=own)

    assert_replaying_changes_no_bit(new_trainer, work, monkeypatch)


@pytest.mark.parametrize("settings", ["train.batch_size=2", "train.sampling=replacement"])
def test_replaying_follows_a_rising_margin_and_a_second_phase(work, monkeypatch, settings):
    def new_trainer():
        return speaker_trainer(work, f"{TWO_PHASES} {settings} runtime.device=cuda", "12")

    assert_replaying_changes_no_bit(new_trainer, work, monkeypatch)


def test_a_shorter_batch_between_replays_has_its_own_gradients(work, monkeypatch):
    def new_trainer():
        trainer = trainer_for(work, method="rfn", ngpu=1, epochs="3", set="train.batch_size=2")
        whole = trainer.data.shuffled
        trainer.data.shuffled = lambda *own: [*whole(*own), whole(3, *own[1:])[0]]
        return trainer

    assert_replaying_changes_no_bit(new_trainer, work, monkeypatch)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("family", ["whisper", "wav2vec2", "hubert", "wavlm"])
def test_fine_tuning_an_encoder_repeats(work, recwarn, request, family, precision):
    tiny_encoder(encoder := work / "encoder", family)
    torch.set_warn_always(True)  # so small a network may repeat by luck, but torch would warn
    request.addfinalizer(lambda: torch.set_warn_always(False))
    settings, weights = f"fine_tune.epochs=2 train.precision={precision}", []
    for name in ("first", "second"):
        trainer = trainer_for(work, backbone=str(encoder), method="vanilla", ngpu=1, set=settings)
        trainer.fit(Run(work / name))
        weights.append(trainer.modules.state_dict())
    assert not [one for one in recwarn if "deterministic" in str(one.message)]
    assert_close(*weights, rtol=0, atol=0)


@pytest.mark.parametrize(("mixed", "tolerance"), [(False, 1e-4), (True, 0.05)])
@pytest.mark.parametrize("backbone", BACKBONES)
def test_a_card_computes_what_the_cpu_does(backbone, mixed, tolerance):
    network, x = build_backbone(backbone, 10, "rfn", (40, 98)).eval(), torch.randn(4, 1, 40, 98)
    for parameter in network.parameters():  # some start at zero, and would hide the others
        parameter.data += 0.01 * torch.randn_like(parameter)
    expected, device = network(x), find_device("cuda")
    with torch.autocast("cuda", torch.bfloat16, mixed):
        found = network.to(device)(x.to(device))
    assert (found.cpu() - expected).norm() < tolerance * expected.norm()


def test_float32_keeps_all_its_bits():
    conv, x = torch.nn.Conv2d(64, 64, 3), torch.randn(8, 64, 32, 32)
    found = conv.to(device := find_device("cuda"))(x.to(device))
    assert_close(found.cpu().double(), conv.cpu().double()(x.double()), atol=2e-5, rtol=0)
