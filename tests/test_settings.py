import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyrfn.errors import UserError
from pyrfn.settings import MAX_EXTENDS, MAX_YAML_BYTES, Layer, read_config
from pyrfn.steps.settings import read_settings
from tests.helpers import ROOT, plan_for


def configured(work, text, **options):
    (work / "my.yaml").write_bytes(text.encode())
    return plan_for(work, config=str(work / "my.yaml"), **options).cells[-1].config


words = st.text("abc09._-/+", min_size=1).filter(lambda word: word[0].isalnum())


@given(st.dictionaries(st.sampled_from("pqr"), words | st.lists(words, max_size=3), min_size=1))
def test_assignments_keep_what_was_typed(values):
    written = (v if isinstance(v, str) else f"[{', '.join(v)}]" for v in values.values())
    text = "  ".join(f"top.{key}={value}" for key, value in zip(values, written, strict=True))
    assert Layer.from_assignments(text, "--set").values == {"top": values}


@given(st.text("a.=[]{},: '\"&*!#\n-|"))
def test_any_assignment_is_read_or_refused_with_its_place(text):
    try:
        assert isinstance(Layer.from_assignments(text, "--set").values, dict)
    except UserError as error:
        assert str(error).startswith("--set")


def test_later_layers_win(work):
    text = "train: {epochs: 5, batch_size: 7, momentum: 0.5}\n"
    text += "backbones: {bcresnet1: {train: {batch_size: 8}}, cpresnet: {train: {batch_size: 9}}}"
    config = configured(work, text, epochs="6", set="train.momentum=0.6 methods.rfn.relaxation=.3")
    train = config.train
    assert (train.learning_rate, train.batch_size, train.epochs, train.momentum) == (
        0.02,
        8,
        6,
        0.6,
    )
    assert config.methods["rfn"]["relaxation"] == 0.3


def test_yaml_as_people_write_it(work):
    config = configured(
        work, "\ufefftrain:\r\n  learning_rate: 1e-3\r\ndata:\r\n  train_domains: [no, 007]"
    )
    assert (config.train.learning_rate, config.data.train_domains) == (0.001, ["no", "007"])


@pytest.mark.parametrize(
    "text",
    [
        "train:\n  # epochs: 3",
        "scoring:",
        "methods:",
        "methods:\n  rfn:",
        "backbones:\n  cpresnet:",
    ],
)
def test_an_empty_section_changes_nothing(work, text):
    assert configured(work, text) == configured(work, "")


def test_merge_keys_follow_yamls_rules(work):
    text = "fast: &fast {epochs: 3, momentum: 0.5}\n"
    text += "shared:\n  slow: &slow {epochs: 9, batch_size: 7, momentum: 0.1}\n"
    text += "train:\n  momentum: 0.6\n  <<: [*fast, *slow]"
    train = configured(work, text).train
    assert (train.epochs, train.batch_size, train.momentum) == (3, 7, 0.6)


def test_a_long_chain_of_extends_is_not_a_circle(tmp_path):
    for number in range(MAX_EXTENDS + 2):
        text = f"extends: {number - 1}.yaml" if number else "seed: 7"
        (tmp_path / f"{number}.yaml").write_text(text)
    assert read_config(tmp_path / f"{MAX_EXTENDS}.yaml")[0].values == {"seed": "7"}
    with pytest.raises(UserError, match=f"past the limit of {MAX_EXTENDS} 'extends'"):
        read_config(tmp_path / f"{MAX_EXTENDS + 1}.yaml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "train:\n  epocs: 3",
            r"my\.yaml:2: unknown setting 'train\.epocs'; did you mean 'epochs'",
        ),
        ("epochs: 3", r"did you mean 'train\.epochs'"),
        ("train:\n\n  epochs: many", r"my\.yaml:3: train\.epochs: .*got 'many'"),
        ("train: {learning_rate: nan}", "finite"),
        ("train: {epochs: 1}\ntrain: {epochs: 2}", r"my\.yaml:2: 'train' is given twice"),
        ("train:\n\tepochs: 1", r"my\.yaml:2: not valid YAML"),
        ("methods: {mixup: {alpah: 1}}", "did you mean 'alpha'"),
        ("methods: {rfm: {eps: 1}}", "unknown method 'rfm'"),
        ("backbones: {cpresnet: {trian: {}}}", "did you mean 'train'"),
        ("extends: my.yaml", "in a circle"),
        ("extends: [a.yaml, b.yaml]", "takes one file"),
        ("train:\n  epochs:", r"my\.yaml:2: 'train\.epochs' has no value"),
        ("train:\n  epochs:3", "train: must hold indented 'key: value' lines"),
        ("data: {train_domains: A}", "must be a list"),
        ("base: &b {epocs: 3}\ntrain: {<<: *b}", r"unknown setting 'train\.epocs'"),
        ("base: &b {epochs: 3}", "unknown setting 'base'"),
        ("trian: &b {epochs: 3}\nbackbones: {cpresnet: {train: *b}}", "did you mean 'train'"),
        ("train: {<<: 3}", "takes an alias"),
        ("train: &a {<<: *a}", "nested too deeply"),
        ("seed: !!python/name:os.getcwd", "tag .* is not allowed"),
        ("backbone: os:getcwd", "--trust-code true"),
        ("a: &a [*a]", "nested too deeply"),
        ("format_version: 2", "upgrade pyrfn"),
        pytest.param("#" * (MAX_YAML_BYTES + 1), "larger than the limit", id="huge"),
    ],
)
def test_a_faulty_configuration_is_named(work, text, message):
    with pytest.raises(UserError, match=message):
        configured(work, text)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"set": "relaxation"}, "not of the form key=value"),
        ({"set": "methods.rfn.relaxation=2"}, r"--set: methods\.rfn\.relaxation"),
        ({"set": "methods.mixup.alpha=2"}, "would change nothing"),
        ({"epochs": "-1"}, "--epochs"),
        ({"seeds": "0 x"}, "--seeds"),
        ({"num_speakers": "0"}, "whole numbers from 1"),
        ({"num_speakers": "5"}, "no speakers to choose from"),
        ({"table": "9"}, "no table '9'"),
    ],
)
def test_a_faulty_option_is_named(work, options, message):
    with pytest.raises(UserError, match=message):
        plan_for(work, **options)


@pytest.mark.parametrize("conf", ["speech_commands", "digits", "folder"])
def test_a_backbone_is_trained_in_its_own_way_on_any_corpus(tmp_path, conf):
    def way(backbone):
        config = read_settings(ROOT / f"egs/kws/conf/{conf}.yaml", tmp_path, backbone=backbone)
        return config.features.kind, config.train.schedule, config.train.learning_rate

    assert way("cnn_trad_fpool3") == ("mfcc", "constant", 0.002)
    assert way("bcresnet1") == ("logmel", "cosine", 0.1)
    assert way("cpmobile") == ("logmel", "cosine", 0.005)


@pytest.mark.parametrize("recipe", ["asc", "kws", "sv"])
def test_a_backbone_brings_its_optimiser_to_every_recipe(tmp_path, recipe):
    conf = ROOT / f"egs/{recipe}/conf/folder.yaml"
    for backbone, rate in [("cpresnet", 0.002), ("ecapa_tdnn", 0.001)]:
        train = read_settings(conf, tmp_path, backbone=backbone).train
        assert (train.optimiser, train.learning_rate) == ("adamw", rate)
    typed = read_settings(conf, tmp_path, backbone="cpresnet", set="train.learning_rate=0.3")
    assert typed.train.learning_rate == 0.3


@pytest.mark.parametrize("start", ["", f"extends: {ROOT}/egs/asc/conf/folder.yaml"])
def test_a_users_own_file_keeps_its_way_of_training_on_any_backbone(tmp_path, start):
    def way(train):
        (tmp_path / "mine.yaml").write_text(f"{start}\ntrain: {train}")
        own = read_settings(tmp_path / "mine.yaml", tmp_path, backbone="cpresnet").train
        return own.optimiser, own.learning_rate

    assert way("{learning_rate: 0.03}") == ("sgd", 0.03)
    assert way("{epochs: 3}") == ("adamw", 0.002)


def test_one_file_serves_a_bcresnet_of_any_width(tmp_path):
    config = read_settings(ROOT / "egs/sv/conf/folder.yaml", tmp_path, backbone="bcresnet1.5")
    assert config.train.learning_rate == 0.01


@pytest.mark.parametrize(
    ("recipe", "backbone", "published"),
    [
        ("asc", "cpresnet", ("sgd", 0.06, 0.001, "cosine", 256)),
        ("asc", "bcresnet8", ("sgd", 0.06, 0.001, "cosine", 256)),
        ("kws", "cnn_trad_fpool3", ("sgd", 0.002, 0, "constant", 40)),
        ("sv", "fast_resnet34", ("adam", 0.001, 0, "step", 40)),
    ],
)
def test_the_papers_networks_keep_the_papers_optimisers(tmp_path, recipe, backbone, published):
    config = read_settings(ROOT / f"egs/{recipe}/conf/paper.yaml", tmp_path, backbone=backbone)
    own, bins = config.train, config.features.num_bins
    assert (own.optimiser, own.learning_rate, own.weight_decay, own.schedule, bins) == published


@pytest.mark.parametrize("recipe", ["asc", "kws", "sv"])
def test_a_recipes_files_for_other_backbones_leave_the_papers_settings_alone(tmp_path, recipe):
    conf = ROOT / f"egs/{recipe}/conf"
    (alone := shutil.copytree(conf, tmp_path / "conf")).joinpath("backbone_other.yaml").write_text(
        ""
    )
    beside, apart = (read_settings(one / "paper.yaml", tmp_path) for one in (conf, alone))
    assert beside == apart


def test_table_3_follows_the_protocol_on_a_small_copy_too(tmp_path):
    conf = ROOT / "egs/kws/conf"
    small, pins = conf / "speech_commands_small.yaml", str(conf / "protocol_small.yaml")
    sized = "train.epochs=25 train.batch_size=32"
    protocol = read_settings(conf / "protocol.yaml", tmp_path, set=sized)
    assert read_settings(small, tmp_path, config=pins) == protocol != read_settings(small, tmp_path)


def test_a_corpus_that_names_its_backbone_has_the_last_word(tmp_path):
    conf = shutil.copytree(ROOT / "egs/kws/conf", tmp_path / "conf") / "folder.yaml"
    conf.write_text(conf.read_text() + "train: {learning_rate: 0.3}")
    assert read_settings(conf, tmp_path).train.learning_rate == 0.3
