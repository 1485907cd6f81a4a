import csv
import json

import pytest

from pyrfn.data.datadir import DataDir
from pyrfn.data.units import units_of
from pyrfn.errors import UserError
from pyrfn.experiment import figures
from pyrfn.experiment.axes.folds import split
from tests.helpers import call, listed, make_tiny_corpus, plan_for, run_stages


@pytest.fixture
def work(tmp_path):
    make_tiny_corpus(tmp_path, takes=3)
    return tmp_path


def drawn(plan):
    for line in listed(plan.options.work_dir / "plan", "unanalysed"):
        call("step", "analyse", "--figure", plan.options.figure, line["RUN_DIR"], line["TEST_DIR"])
    with figures.draw(plan).with_suffix(".csv").open() as file:
        return list(csv.DictReader(file))


@pytest.mark.slow
def test_figure_1_probes_every_stage_of_both_features_on_the_seen_domains(work):
    plan, runs = run_stages(work, figure="1", seeds="0")
    assert [run.path.parent.name for run in runs] == ["bcresnet1_vanilla", "bcresnet1_vanilla_mfcc"]
    rows = drawn(plan)
    assert len(rows) == 2 * 2 * 5 * 3
    at_input = next(
        r for r in rows if (r["target"], r["stage"], r["axis"]) == ("domain", "0", "frequency")
    )
    assert (float(at_input["accuracy"]), float(at_input["chance"])) == (100, 50)


def test_figure_3_is_relative_to_the_same_seed_at_one(work):
    plan, runs = run_stages(
        work, figure="3", lambdas="0.3", seeds="0 1", set="methods.rfn.relaxation=0.9"
    )
    assert plan.cells[1].config.methods["rfn"]["relaxation"] == 0.3
    ln0, rfn0, ln1, rfn1 = (json.loads(run.results.read_text())["overall"] for run in runs)
    changes = [float(row["change"]) for row in drawn(plan) if row["group"] == "overall"]
    assert changes == pytest.approx([0, 0, rfn0 - ln0, rfn1 - ln1], abs=1e-3)
    runs[1].results.unlink()
    with pytest.raises(UserError, match="has no result"):
        figures.draw(plan)


def test_a_fold_shares_neither_domain_nor_recording(work):
    data = DataDir(work / "data/tiny/test")
    fitted, out = split(data, data.ids, ["B"], units_of(data).of, by_class=True)
    assert {key[-1] for key in fitted} == {"A", "C"} and {key[-1] for key in out} == {"B"}
    assert not {key[:-1] for key in fitted} & {key[:-1] for key in out}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"figure": "4"}, "no figure '4'"),
        ({"figure": "1", "table": "1"}, "no table|give one"),
        ({"figure": "3", "lambdas": "0 2"}, "--lambdas: relaxation"),
        (
            {"tune": 1, "tune_by": "domains", "set": "data.train_domains=[A]"},
            "two training domains",
        ),
    ],
)
def test_a_wrong_request_is_refused(work, options, message):
    with pytest.raises(UserError, match=message):
        plan_for(work, **options)


def test_figure_3_has_a_line_for_the_distilled_runs_and_one_for_the_others(work):
    [teacher] = run_stages(work, method="vanilla")[1]
    plan, _ = run_stages(work, figure="3", lambdas="0.5", seeds="0", teacher=str(teacher.path))
    with figures.draw(plan).with_suffix(".csv").open() as file:
        assert {row["model"] for row in csv.DictReader(file)} == {
            "bcresnet1",
            "bcresnet1, distilled",
        }
