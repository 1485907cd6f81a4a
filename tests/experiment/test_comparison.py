"""Validation, leaving each domain out, and tuning, from a plan to its report."""

import csv
import json

import pytest
import torch

from pyrfn.corpora.base import Request
from pyrfn.corpora.common import Clip, write_clips
from pyrfn.corpora.registry import find_corpus
from pyrfn.data.datadir import DataDir
from pyrfn.data.tables import read_table, write_table
from pyrfn.data.trials import Trials
from pyrfn.data.units import units_of
from pyrfn.errors import UserError
from pyrfn.experiment.axes.search import candidates
from pyrfn.experiment.collect import report
from pyrfn.experiment.graph import Graph
from pyrfn.model.model import Model
from pyrfn.model.tensor_files import load_tensors, save_tensors
from pyrfn.steps.corpus import preparation
from pyrfn.steps.report import read_result
from pyrfn.tasks.classification import evaluate
from pyrfn.training.loop import Trainer
from tests.helpers import (
    ROOT,
    call,
    extract_features,
    make_tiny_corpus,
    plan_for,
    plan_of,
    pyrfn,
    queued_training,
    run_stages,
    shell,
)


@pytest.fixture
def work(tmp_path):
    make_tiny_corpus(tmp_path, takes=4)
    return tmp_path


def column(work, name, table):
    return set(DataDir(work / "data/tiny" / name).table(table).values())


def history(run):
    return json.loads(run.history.read_text())


def rows_of(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def data_of(work, **options):
    """The first row's data settings, with its data directories written."""
    (plan := plan_for(work, **options)).data.write()
    return plan.cells[0].config.data


def relist(work, name, clips):
    write_clips(work / "data/tiny" / name, clips, announce=False)


def test_validation_shares_no_source_with_training_and_has_every_class(work):
    clips = [
        Clip(f"c{n}", work / f"{n}.wav", f"class{n // 40}", "A", f"r{n // 2}", source=f"s{n // 8}")
        for n in range(200)
    ]
    relist(work, "train", clips)
    data = data_of(work, set="data.validation=auto")
    assert not column(work, data.train, "utt2source") & column(work, data.validation, "utt2source")
    assert len(column(work, data.validation, "utt2label")) == 5
    assert [len(column(work, name, "wav.scp")) for name in (data.train, data.validation)] == [
        160,
        40,
    ]


@pytest.mark.slow
def test_the_demos_can_spare_validation_data(tmp_path):
    for recipe in ("asc", "kws", "sv"):
        corpus, work = find_corpus("demo", recipe), tmp_path / recipe
        corpus.get(work / "audio", "")
        preparation.prepare(corpus, work / "audio", work / "data/demo", Request(recipe))
        options = {
            "recipe": recipe,
            "method": "swad",
            "tune": 1,
            "tune_by": "domains",
        }
        plan = plan_of(ROOT / "egs" / recipe / "conf", work, "demo", **options)
        assert len({row.config.data.validation for row in plan.trials}) == len(plan.trials) > 1


def test_verification_validates_on_trials_of_other_speakers(work):
    clips = [
        Clip(f"s{n // 4}-{n}", work / f"{n}.wav", "x", "AB"[n % 2], f"r{n}", f"s{n // 4}")
        for n in range(40)
    ]
    relist(work, "train", clips)
    settings = "task=verification data.validation=auto"
    data = data_of(work, set=settings)
    assert not column(work, data.train, "utt2spk") & column(work, data.validation, "utt2spk")
    trials = Trials.read(work / "data/tiny" / data.validation / "trials")
    assert (len(trials), trials.is_target.sum()) == (2 * 6, 6)
    relist(work, "train", clips[:12])
    with pytest.raises(UserError, match="too few speakers to spare"):
        plan_for(work, set=settings)


@pytest.mark.parametrize(
    ("speakers", "recordings", "noun", "units"),
    [
        ("aabbcc", "uvvwxy", "speakers", "000044"),
        ("aaaaaa", "uuvvwx", "recordings", "002245"),
        ("aaabbb", "uvwuvw", "recordings", "012012"),
        ("abcdef", "uvwxyz", "recordings", "012345"),
    ],
)
def test_a_unit_joins_the_clips_of_a_speaker_or_recording(work, speakers, recordings, noun, units):
    pairs = enumerate(zip(recordings, speakers, strict=True))
    relist(work, "train", [Clip(str(n), work / "a.wav", "x", "A", *own) for n, own in pairs])
    found = units_of(DataDir(work / "data/tiny/train"))
    assert (found.noun, "".join(found.of.values())) == (noun, units)


def test_a_held_out_domain_is_not_validated_on_either(work):
    data = data_of(work, method="vanilla swad", unseen_domains="B")
    assert data.held_out_domains == ["B"]
    assert column(work, data.validation, "utt2domain") == {"A"}


def test_the_best_epoch_is_kept_even_across_an_interruption(work, monkeypatch):
    options = {"method": "vanilla", "epochs": "6", "set": "train.keep=best"}
    words, run = queued_training(work, **options)
    epoch = Trainer.epoch

    def ruined_from_the_fourth(trainer, number):
        if number == 5 and not (work / "interrupted").exists():
            (work / "interrupted").touch()
            raise UserError("interrupted")
        record = epoch(trainer, number)
        if number >= 3:
            trainer.model.backbone.head.bias.data[0] = 1000
        return record

    monkeypatch.setattr(Trainer, "epoch", ruined_from_the_fourth)
    with pytest.raises(UserError, match="interrupted"):
        call(*words)
    call(*words)
    epochs, kept = history(run)["epochs"], history(run)["kept"]
    best = min(epochs, key=lambda one: (-one["validation"], one["validation_loss"]))
    assert kept["epoch"] == best["epoch"] < 6
    results = evaluate(Model.load(run.path), DataDir(work / "data/tiny/train_validation")).results
    assert results["log_loss"]["overall"] == pytest.approx(best["validation_loss"])


def test_by_hand_swad_asks_for_validation_data(work):
    words = [
        "train",
        "--method",
        "swad",
        work / "conf/tiny.yaml",
        work / "data/tiny/train",
        work / "run",
    ]
    assert "swad needs validation data; give --valid" in pyrfn(*words, status=1).stderr


def test_each_domain_is_tested_by_the_run_that_left_it_out(work):
    plan, runs = run_stages(work, unseen_domains="each", set="data.validation=auto")
    results = [json.loads(run.results.read_text()) for run in runs]
    assert [one["seen_domains"] for one in results] == [["B"], ["A"]] * 2
    assert len(read_result(runs[0].path).validations) == 2
    report(plan)
    for row, (a, b) in zip(
        rows_of(plan.report.with_suffix(".csv")), [results[:2], results[2:]], strict=True
    ):
        figures = [a["domains"]["A"], b["domains"]["B"]]
        found = [float(row[key]) for key in ("domain:A", "domain:B", "overall", "worst")]
        assert found == pytest.approx([*figures, sum(figures) / 2, min(figures)], abs=1e-3)
    assert "Validation curves" in plan.report.with_suffix(".html").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"unseen_domains": "D"}, "no domain is 'D'"),
        ({"tune_by": "domains"}, "--tune-by is for --tune"),
        ({"unseen_domains": "each", "set": "data.train_domains=[A]"}, "two training domains"),
        ({"method": "swad", "set": "train.keep=best"}, "both choose the final weights"),
        ({"set": "data.validation=test"}, "is the test set"),
        ({"tune": 2, "figure": "3"}, "give one"),
    ],
)
def test_what_would_be_unfair_or_empty_is_refused(work, options, message):
    with pytest.raises(UserError, match=message):
        plan_for(work, **options)


def test_every_method_gets_the_same_trials_and_more_trials_keep_the_first(work):
    configs = [row.config for row in plan_for(work, method="vanilla rfn mixup").cells]
    found = [candidates(config, [], 8) for config in configs]
    assert [len(own) for own in found] == [8, 8, 8]
    assert len({tuple(one.train.learning_rate for _, one in own[:4]) for own in found}) == 1
    assert candidates(configs[1], [], 20)[:8] == found[1]
    fixed = plan_for(work, set="train.learning_rate=0.02 train.weight_decay=0.001").cells[0].fixed
    only_lambda = candidates(configs[1], fixed, 100)
    assert sorted(c.methods["rfn"]["relaxation"] for _, c in only_lambda) == [0, 0.25, 0.5, 0.75, 1]


@pytest.mark.slow
@pytest.mark.parametrize("rule", ["validation", "domains"])
def test_changing_the_test_labels_changes_no_choice(tmp_path, rule):
    options, found = {"tune": 3, "tune_by": rule, "method": "rfn"}, []
    for name in ("right", "wrong"):
        labels = make_tiny_corpus(work := tmp_path / name, takes=4) / "test/utt2label"
        if name == "wrong":
            moved = {"low": "mid", "mid": "high", "high": "low"}
            write_table(labels, {key: moved[one] for key, one in read_table(labels).items()})
        plan, [run] = run_stages(work, **options)
        cell = Graph(plan).runs[0].cell
        found.append((cell.trials, cell.config, run.predictions.read_text()))
    assert found[0][:2] == found[1][:2]
    assert found[0][2] != found[1][2]

    kept = [history(one.run)["kept"] for one in Graph(plan).trials]
    scores = (
        torch.tensor([[one["error"], one["loss"]] for one in kept]).view(3, -1, 2).mean(1).tolist()
    )
    report(plan)
    rows = rows_of(plan.report.with_name("comparison_trials.csv"))
    assert [row["chosen"] == "1" for row in rows] == [one == min(scores) for one in scores]
    assert "best of up to 3 trials" in " ".join(plan.report.with_suffix(".md").read_text().split())


def test_a_trial_that_diverges_loses_and_one_that_is_missing_stops_the_choice(work, monkeypatch):
    options, step = {"tune": 2, "method": "vanilla"}, Trainer.step
    extract_features(plan := plan_for(work, **options))
    with pytest.raises(UserError, match="not started; --tune needs every trial"):
        report(plan)

    def diverging(trainer, batch, rate):
        loss = step(trainer, batch, rate)
        return (
            loss * torch.nan
            if trainer.config.train.weight_decay == 0.001
            and trainer.config.train.learning_rate == 0.02
            else loss
        )

    monkeypatch.setattr(Trainer, "step", diverging)
    first, second = Graph(run_stages(work, **options)[0]).runs[0].cell.trials
    assert (first.figure, first.chosen, second.chosen) == (None, False, True)


@pytest.mark.parametrize("name", ["mixstyle", "freq_mixstyle"])
def test_a_run_from_before_the_setting_stages_keeps_its_sites(work, name):
    _, [run] = run_stages(work, method=name, set=f"methods.{name}.stages=null")
    weights, record = load_tensors(run.model, 1)
    del record["config"]["methods"][name]["stages"]
    save_tensors(run.model, 1, weights, record)
    run.config.write_text(run.config.read_text().replace("    stages: null\n", ""))
    assert "stages" not in run.config.read_text()
    assert len(Model.load(run.path).backbone.site(3)) == 1
    assert plan_for(work, config=str(run.config)).cells[0].config.methods[name]["stages"] is None


def test_a_run_from_before_the_option_pooling_is_the_same_run(work):
    _, [run] = run_stages(work, backbone="bcresnet1", method="vanilla", epochs="0")
    stored = run.path.parent / "experiment.json"
    record = json.loads(stored.read_text())
    del record["config"]["backbone_options"]["pooling"]
    stored.write_text(json.dumps(record))
    _, [again] = run_stages(work, backbone="bcresnet1", method="vanilla", epochs="0")
    assert again.path == run.path


def test_a_stored_keyword_network_keeps_its_epsilon_and_its_start(work):
    _, [run] = run_stages(work, backbone="cnn_trad_fpool3", method="vanilla", epochs="0")
    weights, record = load_tensors(run.model, 1)
    record["config"]["backbone_options"] = {"variant": "benchmark", "dropout": 0.5}
    save_tensors(run.model, 1, weights, record)
    model = Model.load(run.path)
    assert (model.backbone.pool[-1].eps, model.config.backbone_options["head_range"]) == (
        1e-5,
        None,
    )


@pytest.mark.slow
def test_tuning_a_verification_recipe_as_a_user_does(egs):
    options = ["--tune", "2", "--method", "rfn", "--backbone", "bcresnet1", "--epochs", "1"]
    done = shell("./run.sh", *options, cwd=egs / "sv")
    assert "The settings that tuning chose, and their EER" in done.stdout
    assert (
        "0 of 1 runs to train" in shell("./run.sh", "--stage", "2", *options, cwd=egs / "sv").stderr
    )
