"""A pretrained model's files, in a folder or in Hugging Face's cache: JSON and safetensors only."""

import hashlib
import json
import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import safetensors
from torch import Tensor

from pyrfn.errors import UserError
from pyrfn.files import read_text

CONFIG, PREPROCESSOR, PROCESSOR = "config.json", "preprocessor_config.json", "processor_config.json"
WEIGHTS, SHARD_LIST = "model.safetensors", "model.safetensors.index.json"
MAX_JSON_BYTES = 2**22
HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
PRETRAINING_MASK = "masked_spec_embed"
# Older files have weight norm's older names.
RENAMED = {
    "weight_g": "parametrizations.weight.original0",
    "weight_v": "parametrizations.weight.original1",
}


class ModelFiles(NamedTuple):
    source: str  # a Hugging Face name, or a folder
    revision: str  # a commit, or a fingerprint of a folder's weights

    @property
    def is_folder(self) -> bool:
        return not HUB_NAME.fullmatch(self.source)

    def pinned(self) -> "ModelFiles":
        """A copy in the cache wins over a newer one, so that a rerun is the same experiment."""
        config = self._required(CONFIG)
        return self._replace(revision=self._fingerprint() if self.is_folder else config.parent.name)

    def settings(self) -> dict[str, Any]:
        from transformers import FeatureExtractionMixin

        config = _read_json(path := self._required(CONFIG))
        if not (self.find(PREPROCESSOR) or self.find(PROCESSOR)):
            return config
        try:  # it knows which of the two files holds the front end, and imports no code
            found, _ = FeatureExtractionMixin.get_feature_extractor_dict(str(path.parent))
        except (OSError, TypeError, ValueError) as error:
            raise UserError(f"{self.source}: its front end cannot be read ({error})") from None
        return dict(found) | config

    def weight_files(self) -> list[Path]:
        """They are downloaded, unless the cache has them."""
        if whole := self.find(WEIGHTS):
            return [whole]
        if not (listed := self.find(SHARD_LIST)):
            raise UserError(
                f"{self.source}: has no {WEIGHTS}. A .bin file is a pickle, which can run code, so "
                "it is not loaded; if you trust it, convert it with transformers' save_pretrained"
            )
        shards = set(_read_json(listed).get("weight_map", {}).values())
        return [self._required(Path(name).name) for name in sorted(shards)]

    def read_weights(self, names: Collection[str], prefixes: Collection[str]) -> dict[str, Tensor]:
        """These tensors, which must be all that is stored under one of the prefixes."""
        if self.is_folder and self._fingerprint() != self.revision:
            raise UserError(f"{self.source}: its weights have changed since this run was planned")
        wanted, found = {prefix + name: name for prefix in prefixes for name in names}, {}
        others, prefix = [], ""
        for path in self.weight_files():
            try:
                with safetensors.safe_open(path, framework="pt") as file:
                    for key in file.offset_keys():
                        owner, dot, last = key.rpartition(".")
                        if name := wanted.get(whole := owner + dot + RENAMED.get(last, last)):
                            found[name], prefix = file.get_tensor(key), whole.removesuffix(name)
                        elif last != PRETRAINING_MASK:
                            others.append(key)
            except safetensors.SafetensorError:
                raise UserError(f"{path}: is damaged or cut short; fetch it again") from None
        if absent := [name for name in names if name not in found]:
            raise UserError(f"{self.source}: its weights lack {absent[0]}, which {CONFIG} asks for")
        if unused := sorted(key for key in others if key.startswith(prefix)):
            raise UserError(
                f"{self.source}: its encoder has weights that pyrfn would leave out, such as "
                f"{unused[0]}, so it would be another network; use a model without them"
            )
        return found

    def _fingerprint(self) -> str:
        found = hashlib.sha256()
        for path in self.weight_files():
            with path.open("rb") as file:
                found.update(hashlib.file_digest(file, "sha256").digest())
        return f"sha256-{found.hexdigest()[:32]}"

    def _required(self, name: str) -> Path:
        if not (path := self.find(name)):
            raise UserError(f"{self.source}: has no {name}; name a model that transformers saved")
        return path

    def find(self, name: str) -> Path | None:
        if self.is_folder:
            if not Path(self.source).is_dir():
                raise UserError(f"{self.source}: no such folder")
            return path if (path := Path(self.source, name)).is_file() else None
        from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

        revision = self.revision or None
        with suppress(errors.HFValidationError):  # the download says so
            if cached := try_to_load_from_cache(self.source, name, revision=revision):
                return Path(cached) if isinstance(cached, str) else None  # or known to be absent
        try:
            return Path(hf_hub_download(self.source, name, revision=revision))
        except errors.RemoteEntryNotFoundError:
            return None
        except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError):
            at = f" at the revision {self.revision}" * bool(self.revision)
            raise UserError(
                f"Hugging Face has no model {self.source}{at} that is open to you; check the name, "
                f"or write a folder as ./{self.source}"
            ) from None
        except Exception as error:  # each version of the library has its own HTTP client
            raise UserError(
                f"cannot download {name} of {self.source} ({type(error).__name__}). Check the "
                f"name. If this machine has no network, run on another: hf download {self.source} "
                "--local-dir model. Copy that folder here, and give ./model in place of the name"
            ) from None


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(read_text(path, MAX_JSON_BYTES)))
    except (TypeError, ValueError) as error:
        raise UserError(f"{path}: not a JSON object ({error}); fetch it again") from None
