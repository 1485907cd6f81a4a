"""Planning is pure, and one rule says which jobs are ready."""

import json
from collections import Counter
from pathlib import Path
from unittest.mock import patch

import pytest

from pyrfn.data.datadir import DataDir
from pyrfn.data.leaks import is_checked
from pyrfn.data.parts import lineage
from pyrfn.errors import UserError
from pyrfn.experiment import lists
from pyrfn.experiment.collect import collect
from pyrfn.experiment.cost import Cost
from pyrfn.experiment.graph import Graph
from pyrfn.experiment.options import Options
from pyrfn.experiment.plan import read_plan
from pyrfn.files import write_record
from pyrfn.training.loop import Trainer
from tests.helpers import (
    ROOT,
    call,
    extract_features,
    listed,
    make_tiny_corpus,
    plan_for,
    run_stages,
    training_words,
)  # fmt: skip

EVERY_AXIS = {
    "method": "vanilla swad", "unseen_domains": "each", "adapt": "batch_norm", "tune": 2,
    "seeds": "0 1",
}  # fmt: skip


@pytest.fixture
def work(tmp_path):
    make_tiny_corpus(tmp_path, takes=4)
    return tmp_path


def test_one_process_writes_the_features_of_the_small_directories_only(work):
    folder = lists.start(plan_for(work, method="rfn"))
    sizes = {
        line["DATA_DIR"]: len(DataDir(Path(line["DATA_DIR"])).ids)
        for line in listed(folder, "features")
    }
    smaller, larger = sorted(sizes, key=sizes.get)
    call("step", "features-list", "--below", sizes[larger], folder / "features.tsv")
    assert [line["DATA_DIR"] for line in listed(folder, "features")] == [larger]
    assert Path(smaller, "feats.scp").exists()


def state_of(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


def ready(plan):
    return dict(Counter(job.step for job in Graph(plan).ready()))


@pytest.mark.parametrize(
    "options",
    [
        EVERY_AXIS,
        {"method": "swad", "adapt": "batch_norm"},
        {"method": "rfn", "tune": 1, "tune_by": "domains", "force": True},
    ],
)
def test_planning_writes_and_deletes_nothing(work, options):
    run_stages(work, method="rfn", epochs="0")
    before = state_of(work)
    plan = plan_for(work, **options)
    assert plan.data.parts and ready(plan)["features"]
    Cost(plan).require_room()
    assert state_of(work) == before


def test_a_whole_dry_run_writes_nothing(work, capsys):
    before = state_of(work)
    options = ["--method", "swad", "--adapt", "batch_norm", "--dry-run", "true"]
    call("plan", "make", work / "conf", work, "tiny", *options)
    assert "1 runs on tiny, and 1 adapted copies" in capsys.readouterr().out
    assert state_of(work) == before


def test_the_axes_multiply_and_a_plan_reads_back_as_it_was(work):
    plan = plan_for(work, **EVERY_AXIS)
    assert len(plan.candidates) == 2 * 2 * 2 * 2 and len(plan.trials) == 2 * 2 * 2
    assert len({cell.key() for cell in plan.cells}) == len(plan.cells)
    stored = read_plan(extract_features(plan))
    assert [(c.at, c.config, c.name) for c in stored.cells] == [
        (c.at, c.config, c.name) for c in plan.cells
    ]


def test_each_job_waits_for_those_that_it_needs(work):
    plan = plan_for(work, method="vanilla", tune=2, adapt="batch_norm", seeds="0 1", epochs="1")
    assert set(ready(plan)) == {"features"}
    folder = extract_features(plan)
    assert ready(plan) == {"trials": 2}
    listed(folder, "trials")
    call("step", "train-list", folder / "trials.tsv")
    # The winning trial is the first seed's run.
    assert ready(plan) == {"untrained": 1, "untested": 1, "unadapted": 1}
    call(*training_words(*listed(folder, "untrained")))
    assert ready(plan) == {"untested": 2, "unadapted": 2}
    line = listed(folder, "unadapted")[0]
    call(
        "adapt", "--method", line["METHOD"], line["RUN_DIR"], line["ADAPT_DIR"], line["ADAPTED_DIR"]
    )
    assert ready(plan) == {"untested": 2, "unadapted": 1, "adapted_untested": 1}
    assert [row.label for row in collect(plan).rows] == ["vanilla", "vanilla, adapted: batch_norm"]


def test_a_folder_is_taken_only_by_a_command_that_will_train_in_it(work):
    listed(extract_features(plan_for(work, method="rfn", stop_stage=2)), "untrained")
    [run] = run_stages(work, method="rfn", epochs="0")[1]
    assert run.path.parent.name == "bcresnet1_rfn"


def test_a_forced_run_that_fails_is_not_reported_by_its_old_result(work, monkeypatch):
    [run] = run_stages(work, method="rfn", epochs="1")[1]
    plan = plan_for(work, method="rfn", epochs="1", force=True)
    [line] = listed(extract_features(plan), "untrained")
    step = Trainer.step
    monkeypatch.setattr(Trainer, "step", lambda *arguments: step(*arguments) * float("nan"))
    with pytest.raises(UserError, match="diverged"):
        call(*training_words(line), "--force")
    [row] = collect(plan).rows
    assert run.results.exists() and not row.runs and "failed" in row.failures[0]


def test_a_forced_job_that_slurm_starts_again_goes_on(work, monkeypatch):
    [run] = run_stages(work, method="rfn", epochs="0")[1]
    written = run.model.stat().st_mtime_ns
    monkeypatch.setenv("SLURM_RESTART_COUNT", "1")
    call(*training_words(*listed(work / "plan", "runs")), "--force")
    assert run.model.stat().st_mtime_ns == written


def test_only_a_twin_is_copied(work):
    _, [one, other] = run_stages(work, method="rfn ln", epochs="0")
    config = listed(work / "plan", "runs")[1]["CONFIG"]
    with pytest.raises(UserError, match="another method"):
        call("step", "copy-twin", config, one.path, other.path)
    assert other.results.exists()


def test_a_part_is_known_by_its_parent_and_not_by_its_name(work):
    plan, corpus = plan_for(work, method="swad", unseen_domains="B"), work / "data/tiny"
    plan.data.write()
    name = plan.cells[0].config.data.validation
    assert lineage(corpus, name) == [name, "train_validation", "train"]
    assert "domains" in json.loads((corpus / name / "parent.json").read_text())["rule"]
    write_record(corpus / "leaks.json", 1, {"sets": {"train": ""}})
    assert is_checked(corpus, [name, "train_fit"])
    call("data", "subset", corpus / "test", 5, corpus / "train_fit")
    assert not is_checked(corpus, ["train_fit"])


def test_every_option_that_is_handed_to_the_planner_has_a_type():
    names, heading = set(), ""
    for line in (ROOT / "utils/options.txt").read_text().splitlines():
        heading = line if line.startswith("[") else heading
        if line.startswith("  --") and "plan" in heading:
            names.add(line.split()[0][2:].replace("-", "_"))
    assert len(names) > 20 and names <= Options.model_fields.keys()


def test_a_report_is_drawn_again_only_when_something_has_changed(work, capsys):
    plan, [run] = run_stages(work, method="rfn")

    def report():
        capsys.readouterr()
        call("step", "report", work / "plan")
        return capsys.readouterr().out

    first = report()
    with patch("pyrfn.experiment.collect.publish", side_effect=AssertionError):
        assert report() == first
    plan.report.with_suffix(".md").unlink()
    assert report() == first and plan.report.with_suffix(".md").exists()
    run.results.write_text(json.dumps(json.loads(run.results.read_text()) | {"overall": 12.34}))
    assert "12.3" in report() and "12.3" not in first
