import numpy as np
import torch

from pyrfn.data.augment import change_speed
from pyrfn.data.config import NegativesConfig
from pyrfn.data.negatives import Negatives, NoiseNegatives
from tests.helpers import tone

WORD = torch.nn.functional.pad(torch.full((400,), 0.5), (300, 300))


def augmented(other, **settings):
    negatives = Negatives([torch.full((3000,), other)], 1000, NegativesConfig(**settings), 1)
    return negatives(WORD.repeat(2000, 1), torch.zeros(2000, dtype=torch.long))


def test_a_word_keeps_its_label_only_if_it_is_whole():
    mixed, labels = augmented(-0.1, probability=0.4)
    assert abs(labels.float().mean() - 0.4) < 0.04
    assert (mixed[labels == 0, 300:700] == 0.5).all() and (mixed[labels == 0] < 0).any()
    left = (mixed[labels == 1] > 0).sum(1)
    assert left.max() <= 220 and 0.25 < (left > 0).float().mean() < 0.4


def test_without_cuts_or_context_a_negative_is_other_audio_alone():
    mixed, labels = augmented(-0.1, probability=0.5, cut_share=0, context=0)
    assert (mixed[labels == 0] == WORD).all()
    assert mixed[labels == 1].max() <= 0 and (mixed[labels == 1].amin(1) < 0).all()


def test_a_change_of_speed_moves_the_pitch_within_its_limit():
    changed = change_speed(torch.tensor(tone(1000)).float().repeat(50, 1), 0.1)
    hertz = np.abs(np.fft.rfft(changed)).argmax(1)
    assert 899 <= hertz.min() < 930 and 1070 < hertz.max() <= 1101


def test_generated_noise_has_every_level_and_takes_its_share():
    words = torch.tensor(np.pad(tone(440, 0.1), 1200), dtype=torch.float32).repeat(1000, 1)
    negatives = NoiseNegatives(NegativesConfig(noise=0.4, cut_share=0), 7)
    mixed, labels = negatives(words, torch.zeros(1000, dtype=torch.long))
    assert 0.35 < (labels == 7).float().mean() < 0.45
    decibels = 20 * mixed[labels == 7].std(1).log10()
    assert decibels.min() == -np.inf and decibels.histc(7, -80, -10).min() > 20
    assert (mixed - words)[labels == 0].std(1).max() < words.std() / 3
