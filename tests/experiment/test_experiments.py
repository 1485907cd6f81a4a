import shutil

import pytest

from pyrfn.errors import UserError
from pyrfn.experiment.collect import collect
from tests.helpers import (
    ROOT,
    call,
    dry_run,
    plan_for,
    plan_of,
    queued_training,
    run_stages,
    tone,
    write_wav,
)


def one_run(work, **options):
    [run] = run_stages(work, method="rfn", **options)[1]
    return run.path.parent.name, run.model.stat().st_mtime_ns


def test_a_finished_run_is_kept_unless_forced(work):
    first = one_run(work)
    assert first[0] == "bcresnet1_rfn"
    assert one_run(work, set="methods.rfn.relaxation=0.50 runtime.loader_workers=1") == first
    forced = one_run(work, force=True)
    assert forced[0] == first[0] and forced[1] > first[1]


def test_changed_settings_audio_or_labels_get_new_folders(work):
    first = one_run(work)
    assert one_run(work, set="methods.rfn.relaxation=0.3")[0] == "bcresnet1_rfn_2"
    assert one_run(work) == first
    write_wav(work / "data/tiny/audio/train00A.wav", tone(seconds=0.4))
    assert one_run(work)[0] == "bcresnet1_rfn_3"
    labels = work / "data/tiny/test/utt2label"
    labels.write_text(labels.read_text().replace("low", "mid", 1))
    assert one_run(work)[0] == "bcresnet1_rfn_4"


def test_a_copied_work_folder_keeps_its_runs(work, tmp_path_factory):
    first = one_run(work)
    copy = shutil.copytree(work, tmp_path_factory.mktemp("other") / "copy", symlinks=True)
    assert one_run(copy) == first


def test_tables_share_runs_and_features(work):
    one_run(work)
    rows = (
        "rows: [{method: rfn}, {method: ln}, {method: rfn, tag: a, set: 'data.train_domains=[A]'}]"
    )
    (work / "conf/table7.yaml").write_text(f"title: Mine\n{rows}")
    assert dry_run(plan_for(work, table="7")).splitlines() == [
        "exp/tiny/bcresnet1_rfn/seed0  finished",
        "exp/tiny/bcresnet1_ln/seed0  to train",
        "exp/tiny/bcresnet1_rfn_a/seed0  to train",
        "3 runs on tiny",
    ]
    plan, _ = run_stages(work, table="7")
    assert len(list((work / "data/tiny/train/archives").glob("*/store.json"))) == 1
    seen = [row.runs[0].results["seen_domains"] for row in collect(plan).rows]
    assert seen == [["A", "B"], ["A", "B"], ["A"]]


def test_a_queued_job_refuses_data_that_changed(work):
    words, _ = queued_training(work)
    labels = work / "data/tiny/train/utt2label"
    labels.write_text(labels.read_text().replace("low", "mid", 1))
    with pytest.raises(UserError, match="changed after this job was queued"):
        call(*words)


@pytest.mark.parametrize(
    ("recipe", "corpus", "options", "runs"),
    [
        ("asc", "demo", {"table": "1"}, 70),
        ("asc", "demo", {"table": "1", "backbone": "bcresnet1", "seeds": "0 1"}, 20),
        ("asc", "esc10", {"table": "2", "backbone": "bcresnet1"}, 45),
        ("asc", "esc10_mild", {"table": "methods"}, 66),
        ("asc", "tau2020", {"table": "severe"}, 10),
        ("kws", "demo", {"table": "3", "backbone": "bcresnet1"}, 140),
        ("kws", "demo", {"table": "3", "num_speakers": "2 3", "method": "rfn"}, 10),
        ("kws", "speech_commands_v2", {"table": "crossgrad"}, 3),
        ("sv", "cnceleb", {"table": "4", "seeds": "0"}, 5),
        ("sv", "speech_commands", {"table": "scoring"}, 21),
    ],
)
def test_the_shipped_tables(tmp_path, recipe, corpus, options, runs):
    plan = plan_of(ROOT / "egs" / recipe / "conf", tmp_path, corpus, **options)
    listed = dry_run(plan).splitlines()
    assert (len(set(listed[:-1])), listed[-1]) == (runs, f"{runs} runs on {corpus}")
    assert not any(row.paper for row in plan.cells)  # none of these is the paper's corpus, whole


def test_a_folder_of_noise_turns_it_on_but_a_configured_probability_stands(work):
    def probability(**options):
        plan = plan_for(work, method="rfn", defaults="augment.noise.probability=0.5", **options)
        return plan.cells[0].config.augment.noise.probability

    (work / "mine.yaml").write_text("augment: {noise: {probability: 0.1}}")
    assert (probability(), probability(config=str(work / "mine.yaml"))) == (0.5, 0.1)
