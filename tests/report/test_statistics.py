import numpy as np
import pytest
from scipy import stats

from pyrfn.data.ledger import Novelty
from pyrfn.data.trials import all_pairs
from pyrfn.report.data import Outcome, Row, RunResult
from pyrfn.report.statistics import Difference, difference, paired_difference, worst_difference
from pyrfn.scoring import ScoreMatrix
from pyrfn.scoring.config import ScoringConfig
from pyrfn.scoring.protocol import measure

CHANCE = np.random.default_rng


def t_half_width(values):
    low, high = stats.ttest_1samp(values, 0).confidence_interval()
    return (high - low) / 2


def test_with_one_source_of_variation_it_is_the_t_interval():
    gains = CHANCE(0).normal(size=7)
    over_recordings = paired_difference(gains[None], list("abcdefg"))
    over_seeds = paired_difference(gains[:, None], ["a"])
    assert over_recordings.half_width == pytest.approx(t_half_width(gains))
    assert over_seeds.half_width == pytest.approx(t_half_width(gains))


def test_copies_of_a_recording_count_as_one():
    gains, names = CHANCE(0).normal(size=(3, 5)), list("abcde")
    assert paired_difference(np.tile(gains, 9), names * 9) == pytest.approx(
        paired_difference(gains, names)
    )


@pytest.mark.parametrize(("seed_std", "recording_std"), [(1, 3), (0.1, 5), (2, 1)])
def test_the_interval_covers_the_truth_about_95_times_in_100(seed_std, recording_std):
    chance, recordings, covered = CHANCE(1), np.repeat(np.arange(40), 3), 0
    for _ in range(1000):
        gains = chance.normal(0, seed_std, (5, 1)) + chance.normal(0, recording_std, 40)[recordings]
        found = paired_difference(gains + chance.normal(0, 3, gains.shape), recordings)
        covered += abs(found.mean) <= found.half_width
    assert 925 <= covered <= 985


def test_an_interval_stays_within_what_is_possible():
    few = paired_difference(np.array([[100.0, -100, 100, 0]]), list("abcd"))
    assert few.bounds() == (-100, 100)
    assert paired_difference(np.full((2, 4), 100.0), list("abcd")).bounds() is None


def test_a_verdict_needs_an_interval_without_zero_and_two_trainings():
    assert Difference(3, 2, seeds=3).verdict(lower_is_better=False) == "better"
    assert Difference(3, 2, seeds=3).verdict(lower_is_better=True) == "worse"
    assert not Difference(3, 4, seeds=3).verdict(False)
    assert not Difference(3, 2, seeds=1).verdict(False)


DOMAINS = np.array(["A", "B", "C"])  # C is unseen


def classifier_rows(chance, seeds, speakers=30, clips=12):
    """A method and its baseline. Speakers differ in difficulty, and in how the method helps."""
    speaker, domain = np.indices((speakers, clips)).reshape(2, -1)
    domain %= 3
    shared = chance.normal(0, 1, len(speaker)) + chance.normal(0, 0.5, speakers)[speaker]
    rows = []
    for skill in (1.2, 0.9):
        margins = skill + shared - 0.5 * domain + chance.normal(0, 0.4, speakers)[speaker]
        rows.append(row := Row("", "", 0))
        for seed in range(seeds):
            right = margins + chance.normal(0, 0.1) + chance.normal(0, 1, len(speaker)) > 0
            outcomes = [
                Outcome(str(n), "x", "yx"[hit], domain=name, unit=str(who))
                for n, (hit, name, who) in enumerate(
                    zip(right.tolist(), DOMAINS[domain].tolist(), speaker.tolist(), strict=True)
                )
            ]
            figures = {name: 100 * right[domain == n].mean() for n, name in enumerate(DOMAINS)}
            row.runs[seed] = RunResult(
                {"domains": figures, "seen_domains": ["A", "B"]}, outcomes, []
            )
    return rows


def coverage(found, truth):
    return np.mean([abs(one.mean - truth) <= one.half_width for one in found])


@pytest.mark.slow
def test_resampling_speakers_covers_the_truth_and_resampling_clips_does_not():
    chance, spread = CHANCE(0), np.sqrt(1 + 0.5**2 + 0.4**2 + 0.1**2 + 1)
    truths = [
        100 * np.diff(stats.norm.cdf(np.array([0.9, 1.2]) - 0.5 * n, 0, spread))[0]
        for n in range(3)
    ]
    tables = [classifier_rows(chance, seeds=3) for _ in range(600)]
    assert 0.92 <= coverage([difference(*rows) for rows in tables], np.mean(truths)) <= 0.98
    assert 0.92 <= coverage([difference(*rows, "unseen") for rows in tables], truths[2]) <= 0.98
    assert 0.92 <= coverage([worst_difference(*rows, False) for rows in tables], truths[2]) <= 0.98
    for run in (run for rows in tables for row in rows for run in row.runs.values()):
        run.outcomes[:] = [one._replace(unit="") for one in run.outcomes]
    assert coverage([difference(*rows) for rows in tables], np.mean(truths)) < 0.92


def test_a_verification_runs_draws_on_a_domain_are_those_of_its_trials_alone():
    models = {f"m{n}": f"s{n}" for n in range(8)}
    tests = {f"t{n:02}": f"s{n % 8}" for n in range(48)}
    domains = {key: "AB"[n // 24] for n, key in enumerate(tests)}
    values = CHANCE(0).normal(size=(48, 8)) + 2 * np.tile(np.eye(8), (6, 1))
    scores, config = (
        ScoreMatrix(list(tests), list(models), values).scores(),
        ScoringConfig(min_targets=1),
    )
    whole = measure(config, scores, all_pairs(models, tests), domains, Novelty(["A"])).curves
    alone = all_pairs(models, {key: one for key, one in tests.items() if domains[key] == "B"})
    wanted = measure(config, scores, alone, None, None).curves["bootstrap_eers"]
    assert whole["bootstrap_unseen"] == whole["bootstrap_domains"]["B"] == wanted
