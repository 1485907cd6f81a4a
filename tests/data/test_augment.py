import numpy as np
import pytest
import torch

from pyrfn.data.augment import BackgroundNoise, RandomResponse, random_shift, shift_with_zeros
from pyrfn.data.config import NoiseConfig


def test_a_roll_takes_every_shift_within_the_limit():
    x = torch.arange(10.0).expand(200, 1, 3, 10)
    rolled = {tuple(example.flatten().tolist()) for example in random_shift(x, 2)}
    assert rolled == {tuple(np.tile(np.roll(np.arange(10.0), n), 3)) for n in range(-2, 3)}


def test_a_waveform_shift_fills_with_zeros():
    shifted = shift_with_zeros(torch.tensor([1.0, 2, 3]).expand(200, 3), 1)
    assert set(map(tuple, shifted.tolist())) == {(0, 1, 2), (1, 2, 3), (2, 3, 0)}


def test_noise_comes_with_its_probability_at_a_uniform_gain():
    noise = BackgroundNoise([torch.ones(50)], 8, NoiseConfig(probability=0.8, max_gain=0.1))
    gains = noise(torch.zeros(5000, 8))[:, 0]
    assert (gains > 0).float().mean().item() == pytest.approx(0.8, abs=0.02)
    quartiles = gains[gains > 0].quantile(torch.tensor([0, 0.25, 0.5, 0.75, 1]))
    assert quartiles.tolist() == pytest.approx([0, 0.025, 0.05, 0.075, 0.1], abs=0.003)


def test_a_stretch_lies_within_one_noise_and_a_short_noise_is_repeated():
    noises = [torch.tensor([1.0, 2, 3, 4]), torch.tensor([-1.0, -3])]
    mixed = BackgroundNoise(noises, 3, NoiseConfig(probability=1))(torch.zeros(300, 3))
    shapes = {tuple(round(value, 2) for value in row) for row in (mixed / mixed[:, :1]).tolist()}
    assert shapes == {(1, 2, 3), (1, 1.5, 2), (1, 3, 1), (1, 0.33, 1)}


def test_the_mix_is_clipped_and_a_silent_noise_is_harmless():
    config = NoiseConfig(probability=1)
    assert BackgroundNoise([torch.ones(9)], 4, config)(torch.ones(5, 4)).eq(1).all()
    assert BackgroundNoise([torch.zeros(9)], 4, config)(torch.zeros(5, 4)).eq(0).all()


def test_noise_at_a_signal_to_noise_ratio():
    clean = 0.05 * torch.randn(300, 400)
    noisy = BackgroundNoise([torch.randn(900)], 400, NoiseConfig(probability=1, snr_db=[5, 15]))(
        clean
    )
    ratios = 10 * (clean.square().sum(1) / (noisy - clean).square().sum(1)).log10()
    assert 4.99 < ratios.min() < 5.5 and 14.5 < ratios.max() < 15.01


def test_reverberation_is_a_convolution_cut_to_the_clip():
    clean, response = torch.randn(200, 30), torch.randn(50)
    heard = RandomResponse([response], 30, probability=0.3)(clean)
    changed = (heard != clean).any(1)
    assert 40 < changed.sum() < 80
    expected = [np.convolve(one, response)[:30] for one in clean[changed]]
    np.testing.assert_allclose(heard[changed], expected, atol=1e-4)


def test_a_noise_gets_the_ratio_of_the_word_in_its_name():
    config = NoiseConfig(probability=1, snr_db=[0, 0], snr_db_by_name={"speech": [20, 20]})
    noises = {"000-noise-free-1": torch.ones(10), "001-speech-us-gov-2": -torch.ones(10)}
    added = BackgroundNoise(noises.values(), 10, config, noises)(torch.full((50, 10), 0.1)) - 0.1
    assert added.round(decimals=4).unique().tolist() == pytest.approx([-0.01, 0.1])
