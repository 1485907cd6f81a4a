import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyrfn.data import columns
from pyrfn.errors import UserError
from pyrfn.scoring import Scores, Trials


def saved(tmp_path, text, name="list"):
    (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return tmp_path / name


def rows(trials):
    return [(trials.name(row), bool(trials.labels[row])) for row in range(len(trials))]


@pytest.mark.parametrize(
    "text",
    [
        "a x target\na y nontarget\n",
        "a x 1\na y 0\n",
        "1 a x\n0 a y\n",
        "\ufeffa\tx\tTarget\r\n\r\n  a  y nontarget ",
        "a\u00a0x target\ra y nontarget\r",
    ],
)
def test_every_form_of_a_list_gives_the_same_trials(tmp_path, text):
    assert rows(Trials.read(saved(tmp_path, text))) == [("'a x'", True), ("'a y'", False)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a x 1\n\na x 1\n", "list:3: duplicate trial 'a x', also on line 1"),
        ("a x 1\na y 0\na x 0\n", "list:3: conflicting trial 'a x'"),
        ("a x 0\na y 0\n", "has no target trials"),
        ("a x 1\n", "has no non-target trials"),
        ("a x\n", "has no labels"),
        ("a x target\na y maybe\n", "list:2: 'maybe' is not a label"),
        ("a x 1\na y\n", "list:2: has 2 columns, where the first line has 3"),
        ("a,x,1\n", "list:1: has 1 columns"),
        ('"a" "x" 1\n', "list:1: has quotes"),
        ("1 x 0\n0 y 1\n", "first column or the last"),
        ("\n", "is empty"),
        (b"a x 1\n\xe9 y 0\n", "list:2: not UTF-8"),
        ("a x 1\n\ufeffa y 0\n", "list:2: .* invisible character"),
    ],
)
def test_a_faulty_list_gets_a_named_error(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        _ = Trials.read(saved(tmp_path, text)).is_target


@pytest.mark.parametrize("word", ["nan", "-inf", "0,5", "1e99", "target"])
def test_a_score_must_be_a_finite_number(tmp_path, word):
    with pytest.raises(UserError, match=f"list:2: '{word}' is not a finite number"):
        Scores.read(saved(tmp_path, f"a x 1\na y {word}\n"))


@pytest.mark.parametrize("ids", ["a b x y", "11 12 21 22", "a b 21 22", "11 12 x y"])
@pytest.mark.parametrize(
    "line",
    [
        "{e} {t} {score}",
        "{e} {t} {digit} {score}",
        "{e} {t} {word} {score}",
        "{e} {t} {score} {digit}",
        "{e} {t} {score} {word} 21.5 19.5",
        "{e} {t} a {score}",
        "{score} {e} {t}",
        "{score} {e} {t} {digit}",
        "{score} {digit} {e} {t}",
        "{digit} {e} {t} {score}",
    ],
)
def test_every_layout_of_a_score_file_gives_the_same_scores(tmp_path, line, ids):
    a, b, x, y = ids.split()
    scored = [(a, x, 1, 0.9), (a, y, 0, 0.8), (b, y, 1, 0.2), (b, x, 0, -0.1)]
    lines = [
        line.format(e=e, t=t, digit=digit, word=["nontarget", "target"][digit], score=score)
        for e, t, digit, score in scored
    ]
    scores = Scores.read(saved(tmp_path, "\n".join(lines)))
    assert scores.for_pairs(Trials.of(row[:3] for row in scored)).tolist() == [0.9, 0.8, 0.2, -0.1]


@pytest.mark.parametrize(
    ("text", "values"),
    [("11 21 1\n11 22 0", [1, 0]), ("11 21 75\n11 22 3", [75, 3]), ("75 a x\n3 a y", [75, 3])],
)
def test_whole_numbers_as_scores(tmp_path, text, values):
    assert Scores.read(saved(tmp_path, text)).values.tolist() == values


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a x 1 1\na y 0 1", "either could be the score"),
        ("0.5 a x\nnan a y", "list:2: 'nan' is not a finite"),
        ("11 21 target\n11 22 nontarget", "list:1: 'target' is not a finite"),
        ("a x 1 0,9\na y 0 0,8", "list:1: '0,9' is not a finite"),
    ],
)
def test_an_unclear_score_file_is_refused(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        Scores.read(saved(tmp_path, text))


def test_wespeakers_scores_meet_cnceleb_and_voxceleb_ids(tmp_path):
    scores = Scores.read(saved(tmp_path, "e id1-b-1 -.5 nontarget\ne id1-a-1 +2e0 target\n"))
    for text in ("e test/id1-a-1.wav 1\ne test/id1-b-1.wav 0", "1 e id1/a/1.wav\n0 e id1/b/1.wav"):
        assert scores.for_pairs(Trials.read(saved(tmp_path, text))).tolist() == [2, -0.5]


@given(st.permutations(range(12)), st.integers(1, 12))
def test_scores_are_joined_by_key_in_any_order(order, count):
    scores = Scores.of((f"e{n % 3}", f"t{n // 3}", n) for n in range(12))
    trials = Trials.of((f"e{n % 3}", f"t{n // 3}", True) for n in order[:count])
    assert scores.for_pairs(trials).tolist() == order[:count]


def test_missing_scores_are_counted_and_the_first_is_named(tmp_path):
    scores = Scores.of([("a", "x", 1), ("b", "y", 2)])
    trials = Trials.read(saved(tmp_path, "a x 1\na y 0\nc x 0\n"))
    with pytest.raises(UserError, match=r"no score for 2 of the 3 trials.*'a y' \(.*list:2\)"):
        scores.for_pairs(trials)


def test_a_file_of_many_blocks_comes_back_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(columns, "CHARACTERS_AT_ONCE", 64)
    monkeypatch.setattr(columns, "ROWS_AT_ONCE", 7)
    values = np.random.default_rng(0).normal(size=100).astype("f4") * 10.0 ** np.arange(
        -20, 30, 0.5
    )
    scores = Scores.of((f"é{n % 9}", f"t{99 - n}", value) for n, value in enumerate(values))
    scores.write(tmp_path / "scores")
    assert (
        Scores.read(tmp_path / "scores").for_pairs(scores).astype("f4") == values.astype("f4")
    ).all()


def test_a_list_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(columns, "MAX_ROWS", 1)
    with pytest.raises(UserError, match="past the limit"):
        Trials.read(saved(tmp_path, "a x 1\na y 0\n"))
