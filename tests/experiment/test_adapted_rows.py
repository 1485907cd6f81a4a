"""`--adapt`, from a plan to its report."""

import json

import pytest

from pyrfn.data.datadir import DataDir
from pyrfn.data.parts import CorpusDirs
from pyrfn.data.trials import Trials
from pyrfn.errors import UserError
from tests.helpers import make_tiny_corpus, plan_for, shell


def column(corpus, name, table):
    return set(DataDir(corpus / name).table(table).values())


def test_an_unseen_domain_of_the_test_set_is_split_by_recording(tmp_path):
    corpus = make_tiny_corpus(tmp_path, takes=4)
    (plan := plan_for(tmp_path, adapt="auto")).data.write()
    row = plan.cells[0]
    heard, tested = (column(corpus, n, "utt2uniq") for n in (row.adapt_on, row.config.data.test))
    assert len(heard) == len(tested) == 6
    assert not heard & tested
    assert column(corpus, row.adapt_on, "utt2domain") == {"C"}


def test_a_domain_that_is_left_out_gives_its_training_audio(work):
    (plan := plan_for(work, adapt="auto", method="vanilla", unseen_domains="each")).data.write()
    for row in plan.cells:
        assert row.config.data.test == "test"
        assert column(work / "data/tiny", row.adapt_on, "utt2domain") == {row.at["left_out"]}


def test_a_pairing_that_can_do_nothing(work, capsys):
    plan = plan_for(work, adapt="bands batch_norm", method="vanilla ifn")
    assert [(one.at["row"], one.at["adapt"]) for one in plan.cells if "adapt" in one.at] == [
        (0, "bands"), (0, "batch_norm"), (1, "batch_norm"),
    ]  # fmt: skip
    assert "leaves out ifn" in capsys.readouterr().err
    with pytest.raises(UserError, match="ifn normalises each band"):
        plan_for(work, adapt="bands", method="ifn")


@pytest.mark.slow
@pytest.mark.parametrize(("recipe", "method"), [("asc", "batch_norm"), ("sv", "centre")])
def test_the_recipes(egs, recipe, method):
    options = ["--method", "vanilla", "--epochs", 1, "--nj", 1, "--adapt", method]
    done = shell("./run.sh", *options, cwd=egs / recipe)
    assert f"vanilla, adapted: {method}" in done.stdout
    assert "have heard the unseen domains" in " ".join(done.stdout.split())
    [adapted] = (egs / recipe / "exp/demo").glob(f"*_adapt_{method}/seed0")
    original = adapted.parents[1] / adapted.parent.name.partition("_adapt")[0] / "seed0"
    ours, theirs = (json.loads((one / "results.json").read_text()) for one in (adapted, original))
    assert ours["utterances"] == theirs["utterances"]
    assert ours != theirs

    written = (adapted / "results.json").stat().st_mtime_ns
    shell("./run.sh", *options, cwd=egs / recipe)
    assert (adapted / "results.json").stat().st_mtime_ns == written
    if recipe == "sv":
        corpus = egs / "sv/data/demo"
        [heard], [rest] = corpus.glob("test_adapt_*"), corpus.glob("test_rest_*")
        assert "on part of the test set of demo" in done.stdout
        assert rest.name not in done.stdout
        assert not column(corpus, heard, "utt2spk") & column(corpus, rest, "utt2spk")
        assert set(Trials.read(rest / "trials").test.names) <= set(DataDir(rest).ids)


def test_the_configured_training_set_says_which_domains_are_unseen(work):
    train = (dirs := CorpusDirs(work / "data/tiny"))["train"]
    dirs.derive(train, "only_a", [key for key in train.ids if key.endswith("A")], "A").write()
    plan = plan_for(work, adapt="auto", method="vanilla", set="data.train=only_a")
    assert set(plan.data[plan.cells[0].adapt_on].table("utt2domain").values()) == {"B", "C"}
