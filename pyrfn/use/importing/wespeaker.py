"""WeSpeaker's ResNet34 and ECAPA-TDNN, as weights for pyrfn's own networks."""

import re

from torch import Tensor
from torch.nn.functional import pad

from pyrfn.errors import UserError
from pyrfn.model.pretrained.files import ModelFiles
from pyrfn.scoring.thresholds import Thresholds
from pyrfn.settings import Layer
from pyrfn.use.importing.parts import KALDI_FBANK, Outside, read_pickled_weights

CLASSIFIER = "projection."  # of the training speakers, which is no part of the network
CUSTOMARY = Thresholds(
    scores=[0.35], source="a customary value for such networks, which is not measured on this one"
)


def _resnet_names() -> dict[str, str]:
    names = {"conv1": "stem.1", "bn1": "stem.2", "seg_1": "head"}
    parts = {"conv1": "residual.0", "bn1": "residual.1", "conv2": "residual.3", "bn2": "residual.4"}
    parts |= {name: name for name in ("shortcut.0", "shortcut.1")}
    for stage, blocks in enumerate([3, 4, 6, 3]):
        for block in range(blocks):
            theirs, ours = f"layer{stage + 1}.{block}", f"stages.{stage}.{block}"
            names |= {f"{theirs}.{key}": f"{ours}.{name}" for key, name in parts.items()}
    return names


def _ecapa_names() -> dict[str, str]:
    names = {"layer1.conv": "stem.1.0", "layer1.bn": "stem.1.2", "conv": "pool.0", "bn": "pool.3"}
    names |= {"pool.linear1": "pool.2.hidden", "pool.linear2": "pool.2.scores", "linear": "head"}
    parts = {"0.conv": "entry.0", "0.bn": "entry.2", "2.conv": "exit.0", "2.bn": "exit.2"}
    parts |= {"3.linear1": "gate.0", "3.linear2": "gate.2"}
    for group in range(7):
        parts |= {f"1.convs.{group}": f"groups.{group}.0", f"1.bns.{group}": f"groups.{group}.2"}
    for stage in range(3):
        theirs = f"layer{stage + 2}.se_res2block"
        names |= {f"{theirs}.{key}": f"stages.{stage}.{name}" for key, name in parts.items()}
    return names


# By WeSpeaker's name: our backbone, its pooling there, its first layer, and the layers' names.
NETWORKS = {
    r"ResNet34": ("resnet34", "TSTP", "stem.1.weight", _resnet_names),
    r"ECAPA_TDNN(_GLOB)?_c\d+": ("ecapa_tdnn", "ASTP", "stem.1.0.weight", _ecapa_names),
}


def read_wespeaker(source: str) -> Outside:
    """From a folder or a Hugging Face name."""
    files = ModelFiles(source, "")
    described = files.find("config.yaml")
    if not described or not (stored := files.find("avg_model.pt") or files.find("avg_model")):
        raise UserError(
            f"{source}: is no model of WeSpeaker, which has config.yaml and avg_model.pt"
        )
    config = Layer.from_file(described)
    kind, own, data = (
        config.values.get("model"),
        *map(config.section, ("model_args", "dataset_args")),
    )
    found = next((one for name, one in NETWORKS.items() if re.fullmatch(name, str(kind))), None)
    pooling = own.values.get("pooling_func")
    if not found or pooling not in (None, found[1]):
        raise UserError(
            f"{config.place('model')}: pyrfn has ResNet34 with TSTP and ECAPA_TDNN with ASTP, not "
            f"{kind} with {pooling}; import its ONNX file instead"
        )
    if data.values.get("frontend", "fbank") != "fbank":
        raise UserError(f"{data.place('frontend')}: only a model of filter banks can be imported")
    backbone, _, first, names = found
    weights = _renamed(read_pickled_weights(stored), names(), source)
    if first not in weights:
        raise UserError(f"{stored}: is not the {kind} that config.yaml names")
    if (hidden := weights.get("pool.2.hidden.weight")) is not None:
        # Attention without the utterance's statistics is attention that gives them no weight.
        weights["pool.2.hidden.weight"] = pad(hidden[..., 0], (0, 3 * 1536 - hidden.shape[1]))
    frames = data.section("fbank_args").values
    features = KALDI_FBANK | {
        "sample_rate": data.values.get("resample_rate", 16000),
        "num_bins": own.values.get("feat_dim", 80),
        "window_ms": frames.get("frame_length", 25),
        "hop_ms": frames.get("frame_shift", 10),
    }
    settings = {"backbone": backbone, "backbone_options": {"width": len(weights[first])}}
    settings |= {"features": features, "input_norm": "mean"}
    return Outside(settings, weights, thresholds=CUSTOMARY)


def _renamed(weights: dict[str, Tensor], names: dict[str, str], source: str) -> dict[str, Tensor]:
    renamed = {}
    for key, tensor in weights.items():
        layer, _, name = str(key).rpartition(".")
        if layer in names:
            renamed[f"{names[layer]}.{name}"] = tensor
        elif not str(key).startswith(CLASSIFIER):
            raise UserError(
                f"{source}: has weights that pyrfn would leave out, such as {key}, so it would be "
                "another network; import its ONNX file instead"
            )
    return renamed
