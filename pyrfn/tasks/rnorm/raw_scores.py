"""`steps/score_probes.sh`: enrol the clients and the cohort, and score every probe against all."""

import statistics
from collections.abc import Iterator
from functools import reduce
from pathlib import Path

import numpy as np

from pyrfn.data.array_files import load_arrays, save_arrays
from pyrfn.data.datadir import utterances_by_speaker
from pyrfn.data.heard import find_leaks
from pyrfn.data.trials import Trials
from pyrfn.errors import UserError, some_of
from pyrfn.files import write_record
from pyrfn.scoring.backends import directions
from pyrfn.scoring.embeddings import Embeddings
from pyrfn.scoring.gmm import Statistics
from pyrfn.scoring.rnorm.matrix import ScoreMatrix
from pyrfn.tasks.rnorm.system import System
from pyrfn.tasks.rnorm.ubm import WRITER, frames_of, load_ubm

FORMAT_VERSION = 1

Lists = dict[str, list[str]]


class Cast:
    """Who is enrolled on what, and which utterances are scored.

    The models are the clients, the clients with their development audio too, and the cohort.
    """

    def __init__(self, system: System) -> None:
        def speakers(name: str) -> Lists:
            return utterances_by_speaker(system.data(name).column("utt2spk"))

        self.clients, development = speakers("enrol"), speakers("dev")
        self.development = {client: development.get(client, []) for client in self.clients}

        chance, config = np.random.default_rng(system.seed), system.config.cohort
        others = {
            name: chance.permutation(own).tolist() for name, own in speakers("background").items()
        }
        order = chance.permutation(list(others)).tolist()
        each = statistics.median_low(map(len, self.clients.values()))
        self.cohort = {name: others[name][:each] for name in order[: config.models]}
        # One utterance of every speaker, before a second of any.
        turns = sorted(
            (n, -at, key) for at, s in enumerate(order) for n, key in enumerate(others[s])
        )
        self.probes: Lists = {
            "dev": system.data("dev").ids,
            "test": system.data("test").ids,
            "background": [key for *_, key in turns[: config.utterances]],
        }


def enrol(system: System, device: str, trust_code: bool) -> None:
    if system.config.backbone == "gmm_ubm":
        models, parameters = _adapted_models(system, Cast(system))
    else:
        models, parameters = _averaged_models(system, Cast(system), device, trust_code)
    arrays = {"models": models.astype(np.float32)}
    save_arrays(system.models, FORMAT_VERSION, arrays, {"parameters": parameters})


def score(system: System, job: int, jobs: int) -> None:
    models = _load(system.models)[0]["models"].astype("f8")
    rows = {}
    for name, keys in Cast(system).probes.items():
        share = np.array_split(keys, jobs)[job - 1].tolist()
        rows[name] = np.array([*_scores(system, models, name, share)]).reshape(-1, len(models))
    save_arrays(_part(system, job), FORMAT_VERSION, rows)


def merge(system: System, jobs: int) -> None:
    """Write Kaldi's score files and trial lists, which `pyrfn normalize` also takes."""
    cast, parts = Cast(system), [_part(system, job + 1) for job in range(jobs)]
    loaded, clients = [_load(part)[0] for part in parts], list(cast.clients)
    count = len(clients)
    files = {
        "dev": ("dev", clients, slice(count)),
        "test": ("test", clients, slice(count)),
        "more_enrolment": ("test", clients, slice(count, 2 * count)),
        "enrol_cohort": ("background", clients, slice(count)),
        "cohort_test": ("test", list(cast.cohort), slice(2 * count, None)),
    }
    for name, (probes, models, columns) in files.items():
        values = np.concatenate([part[probes][:, columns] for part in loaded])
        scores = ScoreMatrix(cast.probes[probes], models, values).scores()
        scores.write(system.path / f"scores.{name}")
        if name == probes:
            speakers = system.data(name).column("utt2spk")
            labels = np.equal.outer(clients, [speakers[key] for key in cast.probes[name]])
            Trials(scores.enrol, scores.test, labels.ravel()).write(system.path / f"trials.{name}")
    summary = {
        "parameters": _load(system.models)[1]["parameters"],
        "cohort_utterances": len(cast.probes["background"]),
        "cohort_models": len(cast.cohort),
    }
    write_record(system.summary, FORMAT_VERSION, summary)
    for part in parts:
        part.unlink()


def _adapted_models(system: System, cast: Cast) -> tuple[np.ndarray, int]:
    config = system.config.ubm
    if not system.ubm.exists() or (loaded := load_ubm(system))[1] < config.iterations:
        raise UserError(
            f"{system.path}: its UBM is not trained; run steps/train_ubm.sh, which is stage 3"
        )
    ubm = loaded[0]

    def sums(name: str, groups: Lists) -> Iterator[Statistics]:
        frames = frames_of(system.stores[name], [key for own in groups.values() for key in own])
        return (ubm.accumulate(next(frames) for _ in own) for own in groups.values())

    clients, more = [], []
    for pair in zip(sums("enrol", cast.clients), sums("dev", cast.development), strict=True):
        clients.append(ubm.adapted_means(pair[0], config.relevance))
        more.append(ubm.adapted_means(reduce(Statistics.plus, pair), config.relevance))
    cohort = [ubm.adapted_means(one, config.relevance) for one in sums("background", cast.cohort)]
    return np.array([*clients, *more, *cohort]), ubm.weights.size + 2 * ubm.means.size


def _averaged_models(
    system: System, cast: Cast, device: str, trust_code: bool
) -> tuple[np.ndarray, int]:
    """Also stores the embeddings, less the cohort's mean."""
    from pyrfn.model.device import find_device  # the GMM's jobs start without torch
    from pyrfn.model.inference import embed
    from pyrfn.model.model import Model

    if not system.sv_run:
        raise UserError("the backbone embeddings needs --sv-run, a run of egs/sv")
    model = Model.load(system.sv_run, trust_code=trust_code).to(find_device(device))
    if model.outputs != "embeddings":
        raise UserError(f"--sv-run {system.sv_run}: is a classifier; name a run of egs/sv")
    tested = {
        s for name in ("enrol", "dev", "test") for s in system.data(name).column("utt2spk").values()
    }
    if known := sorted(tested.intersection(model.labels)):
        raise UserError(
            f"--sv-run {system.sv_run}: was trained on {some_of(known)}, who are tested here"
        )

    for data in map(system.data, ("enrol", "dev", "test")):
        if (leaks := find_leaks(model.ledger, data, by_speaker=True)).heard:
            raise UserError(
                f"--sv-run {system.sv_run}: has heard {leaks.description()}; name another"
            )

    cohort = {*cast.probes["background"], *(key for own in cast.cohort.values() for key in own)}
    parts = [
        embed(model, system.data(n), cohort if n == "background" else None)[0]
        for n in system.stores
    ]
    size = parts[0].values.shape[-1]
    vectors = np.concatenate(
        [part.values.reshape(len(part.keys), -1, size).mean(1) for part in parts]
    )
    keys = [key for part in parts for key in part.keys]
    embeddings = Embeddings(keys, (vectors - parts[0].mean()).astype(np.float32))
    embeddings.write(system.path / "embeddings.ark")
    more = {client: own + cast.development[client] for client, own in cast.clients.items()}
    models = [embeddings.averaged(groups).values for groups in (cast.clients, more, cast.cohort)]
    return np.concatenate(models), model.count_parameters()


def _scores(system: System, models: np.ndarray, name: str, keys: list[str]) -> Iterator[np.ndarray]:
    if system.config.backbone == "gmm_ubm":
        frames = frames_of(system.stores[name], keys)
        return load_ubm(system)[0].scores(models, frames, system.config.ubm.top_c)
    embeddings = Embeddings.read(system.path / "embeddings.ark")
    probes = embeddings.values[embeddings.rows(keys)].astype("f8")
    return iter(directions(probes) @ directions(models).T)


def _part(system: System, job: int) -> Path:
    return system.path / f"part.{job}"


def _load(path: Path) -> tuple[dict[str, np.ndarray], dict]:
    with load_arrays(path, FORMAT_VERSION, WRITER) as loaded:
        return loaded
