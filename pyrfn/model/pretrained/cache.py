"""A frozen encoder's outputs, kept in memory and shared between runs through the archives."""

import hashlib
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor

from pyrfn.files import write_file

FORMAT_VERSION = 1
MAX_BYTES = 2**31  # past it, the other clips are computed each time


class OutputCache:
    """An output is found by the content of its input, so that a changed clip is never mistaken.

    Args:
        fingerprint: of the encoder.
        in_training: whether training examples recur. Those of validation and tests always do.
    """

    def __init__(self, fingerprint: str, in_training: bool) -> None:
        self.in_training = in_training
        self._name = f"encoder{FORMAT_VERSION}_{fingerprint}"
        self._known: dict[bytes, Tensor] = {}
        self._unsaved: dict[bytes, Tensor] = {}
        self._read: set[Path] = set()

    def __call__(self, inputs: Tensor, network: Callable[[Tensor], Tensor]) -> Tensor:
        if inputs.requires_grad:
            return network(inputs)
        keys = [hashlib.sha256(row).digest() for row in inputs.float().cpu().contiguous().numpy()]
        fresh: dict[bytes, Tensor] = {}
        if new := [index for index, key in enumerate(keys) if key not in self._known]:
            with torch.no_grad(), torch.autocast(inputs.device.type, enabled=False):
                outputs = network(inputs[new]).cpu()
            fresh = self._keep([keys[index] for index in new], outputs)
            self._unsaved |= {key: one for key, one in fresh.items() if key in self._known}
        found = [fresh[key] if key in fresh else self._known[key] for key in keys]
        return torch.stack(found).to(inputs.device)

    @contextmanager
    def shared_in(self, archives: Path) -> Iterator[None]:
        """Start from what other runs have left there, and leave what is computed meanwhile.

        The files only save time, so one that cannot be read or written is passed over.
        """
        folder = archives / self._name
        for path in set(folder.glob("*.safetensors")) - self._read:
            self._read.add(path)
            with suppress(OSError, KeyError, safetensors.SafetensorError):
                stored = safetensors.torch.load(path.read_bytes())
                self._keep([row.tobytes() for row in stored["keys"].numpy()], stored["outputs"])
        yield
        new, self._unsaved = self._unsaved, {}
        if new:
            keys = torch.frombuffer(bytearray(b"".join(new)), dtype=torch.uint8).view(len(new), -1)
            tensors = {"keys": keys, "outputs": torch.stack([*new.values()])}
            self._read.add(path := folder / f"{uuid.uuid4().hex}.safetensors")
            with suppress(OSError):
                write_file(path, safetensors.torch.save(tensors))

    def _keep(self, keys: list[bytes], outputs: Tensor) -> dict[bytes, Tensor]:
        pairs = dict(zip(keys, outputs, strict=True))
        if (len(self._known) + len(keys)) * outputs[0].nbytes <= MAX_BYTES:
            self._known |= pairs
        return pairs
