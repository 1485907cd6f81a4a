import numpy as np
import pytest
import torch
from scipy.stats import norm

from pyrfn.analysis.maps import tsne
from pyrfn.analysis.probes import probe, probe_all
from pyrfn.analysis.statistics import AUDIO_AXES, collect_statistics, instance_statistics

LABELS = list("abc") * 50
RECORDINGS = [f"r{n}" for n in range(150)]


def test_statistics_are_the_means_and_deviations_along_an_axis():
    x = torch.randn(2, 3, 4, 5)
    values = [x[1, :, f, :].numpy() for f in range(4)]
    expected = [*map(np.mean, values), *map(np.std, values)]
    np.testing.assert_allclose(instance_statistics(x, 2)[1], expected, atol=1e-6)


@pytest.mark.parametrize("planted", AUDIO_AXES)
def test_a_domain_planted_along_one_axis_is_found_there(planted):
    # Each domain's pattern is a rotation of one, so the other axes see the same mean and deviation.
    patterns = torch.stack([torch.tensor([1.0, -1, 0, 0, 0, 0]).roll(2 * n) for n in range(3)])
    offsets = patterns.repeat(50, 1)[..., None, None].movedim(1, AUDIO_AXES[planted])
    found = collect_statistics(
        lambda x: [x], (torch.randn(150, 6, 6, 6) + offsets).split(32), AUDIO_AXES
    )
    for record in probe_all(found, {"domain": LABELS}, RECORDINGS, seed=0):
        expected = np.log(3) if record["axis"] == planted else 0
        assert record["information"] == pytest.approx(expected, abs=0.06)
        assert (record["accuracy"] > 95) == (record["axis"] == planted)


def test_shuffled_labels_give_about_zero_even_with_more_values_than_examples():
    chance = np.random.default_rng(0)
    values = chance.normal(np.tile(np.eye(3), (50, 200)))
    found = probe(values, chance.permutation(LABELS).tolist(), RECORDINGS)
    assert abs(found.information) < 0.05 and found.chance == pytest.approx(100 / 3)


def test_the_estimate_nears_the_information_of_two_gaussians():
    labels = np.arange(4000) % 2
    values = np.random.default_rng(0).normal(2 * labels - 1)[:, None]
    exact = np.log(2) - norm(1).expect(lambda x: np.logaddexp(0, -2 * x))
    found = probe(values, labels.astype(str).tolist(), [*map(str, range(4000))])
    assert found.information == pytest.approx(exact, abs=0.02)
    assert found.accuracy == pytest.approx(100 * norm.cdf(1), abs=1.5)


def test_copies_of_a_recording_do_not_leak_its_label():
    values = np.random.default_rng(0).normal(size=(150, 200)).repeat(4, 0)
    labels, recordings = (np.repeat(one, 4).tolist() for one in (LABELS, RECORDINGS))
    assert probe(values, labels, recordings).information < 0.05
    assert probe(values, labels, [*map(str, range(600))]).information > 0.5


def test_a_map_keeps_clusters_apart():
    points = tsne(np.random.default_rng(0).normal(np.tile(8 * np.eye(3), (20, 1))), seed=0)
    nearest = np.linalg.norm(points[:, None] - points, axis=2).argsort(1)[:, 1]
    assert (nearest % 3 == np.arange(60) % 3).all()
