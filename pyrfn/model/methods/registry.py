"""Methods by name, and the rules for combining them."""

from itertools import combinations

from pyrfn.errors import UserError, suggest
from pyrfn.model.methods.base import Method
from pyrfn.model.methods.bin import Bifn, Bin
from pyrfn.model.methods.coral import Coral
from pyrfn.model.methods.crossgrad import CrossGrad
from pyrfn.model.methods.csd import Csd
from pyrfn.model.methods.dann import Dann
from pyrfn.model.methods.device_response import DeviceResponse
from pyrfn.model.methods.filter_augment import FilterAugment
from pyrfn.model.methods.global_norm import GlobalFreqNorm, GlobalNorm
from pyrfn.model.methods.group_dro import GroupDro
from pyrfn.model.methods.mixstyle import FreqMixStyle, MixStyle
from pyrfn.model.methods.mixup import Mixup
from pyrfn.model.methods.pcen import Pcen
from pyrfn.model.methods.relaxed_in import RelaxedIn
from pyrfn.model.methods.resnorm import ResNorm
from pyrfn.model.methods.rfn import Cmvn, Ifn, Ln, Rfn
from pyrfn.model.methods.swad import Swad
from pyrfn.plugins import is_import_path, load_class, short_name
from pyrfn.settings import Layer

METHODS: dict[str, type[Method]] = {
    "vanilla": Method,
    "rfn": Rfn,
    "ifn": Ifn,
    "ln": Ln,
    "relaxed_in": RelaxedIn,
    "global_norm": GlobalNorm,
    "global_freqnorm": GlobalFreqNorm,
    "pcen": Pcen,
    "mixup": Mixup,
    "mixstyle": MixStyle,
    "freq_mixstyle": FreqMixStyle,
    "bin": Bin,
    "bifn": Bifn,
    "csd": Csd,
    "crossgrad": CrossGrad,
    "resnorm": ResNorm,
    "dir": DeviceResponse,
    "cmvn": Cmvn,
    "swad": Swad,
    "filter_augment": FilterAugment,
    "group_dro": GroupDro,
    "dann": Dann,
    "coral": Coral,
}


def find_method(name: str) -> type[Method]:
    if is_import_path(name):
        return load_class(name, Method)
    if name not in METHODS:
        raise UserError(f"unknown method '{name}'; {suggest(name, METHODS)}")
    return METHODS[name]


def create_methods(combination: str, settings: Layer) -> dict[str, Method]:
    """The parts of `a+b` by short name, in the order of their layers however they were written."""
    methods = {}
    for name in combination.split("+"):
        key = short_name(name)
        if key in methods:
            raise UserError(f"method '{combination}' names {key} twice")
        methods[key] = settings.section(key).validate(find_method(name), f"methods.{key}.")
    ordered = dict(sorted(methods.items(), key=lambda item: (item[1].order, item[0])))
    for (first, earlier), (second, later) in combinations(ordered.items(), 2):
        if reason := _conflict(earlier, later):
            raise UserError(f"cannot combine {first} with {second}: {reason}")
    return ordered


def _conflict(earlier: Method, later: Method) -> str | None:
    if Method in (type(earlier), type(later)):
        return "vanilla means no method; name the other alone"
    if earlier.role and earlier.role == later.role:
        return f"both {earlier.role}"
    if earlier.overrides("loss") and later.overrides("loss"):
        return "each defines the training loss"
    if earlier.alters() in later.erases():
        return f"the second removes the {earlier.alters()} statistics, all that the first changes"
    return None
