import numpy as np
import pytest
import torch

from pyrfn.data.augment import change_speed
from pyrfn.data.config import NegativesConfig
from pyrfn.data.datadir import DataDir
from pyrfn.data.negatives import Negatives, NoiseNegatives, read_negatives
from pyrfn.data.words import around_word
from pyrfn.steps.corpus.sounds import prepare_negatives
from pyrfn.training.hard_negatives import keep_hardest
from tests.helpers import tone, write_wav

WORD = torch.nn.functional.pad(torch.full((400,), 0.5), (300, 300))


def augmented(other, **settings):
    negatives = Negatives(torch.full((3000,), other), 1000, NegativesConfig(**settings), 1)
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


def test_a_neighbour_is_cut_off_and_leaves_the_word_alone():
    signs = torch.tensor([1.0, -1]).repeat(1000)[:, None]
    config = NegativesConfig(neighbours=1, context=0)
    mixed, labels = Negatives(torch.zeros(3000), 1000, config, 1)(WORD * signs, torch.zeros(2000))
    mixed *= signs
    assert not labels.any() and ((mixed > 0) == (WORD > 0)).all()
    beside = (mixed < 0).sum(1)
    assert beside.max() <= 180 and (beside > 0).float().mean() > 0.5  # after a pause of 120 or more


class Loud(torch.nn.Module):
    """Takes whatever is loud for a word."""

    labels = ("_unknown_", "word")

    def forward(self, waveforms):
        return torch.nn.functional.pad(20 * waveforms.amax(1, keepdim=True) - 5, (1, 0))


def test_the_stretches_that_fool_a_network_are_drawn_more_often():
    audio = torch.zeros(500_000)
    audio[123_000:138_000] = 0.5
    config = NegativesConfig(probability=0.9, cut_share=0, hard_share=0.5)
    negatives = Negatives(audio, 1000, config, 0)

    def loud_share():
        mixed, labels = negatives(torch.zeros(4000, 1000), torch.ones(4000))
        return mixed[labels == 0].any(1).float().mean()

    assert loud_share() < 0.05
    keep_hardest(Loud(), negatives, 10**6, np.random.default_rng(0))
    assert 0.45 < loud_share() < 0.57


@pytest.mark.parametrize(("before", "after"), [(0, 0), (100, 9000), (20000, 300)])
def test_a_word_is_put_in_the_middle_wherever_it_was(before, after):
    word = np.pad(tone(440, 0.3), (before, after))
    clip = around_word(word + np.random.default_rng(0).normal(0, 0.003, len(word)), 16000, 8000)
    loud = np.flatnonzero(np.abs(clip) > 0.05)
    assert len(clip) == 8000 and [loud[0], loud[-1]] == pytest.approx([1600, 6400], abs=200)


def test_the_end_of_a_long_file_is_held_out(tmp_path):
    write_wav(tmp_path / "in/talk.wav", np.linspace(0, 0.9, 2_400_000), 1000)  # 40 minutes
    prepare_negatives(tmp_path / "in", tmp_path / "train", tmp_path / "held_out")
    train, held_out = (read_negatives(DataDir(tmp_path / n), 1000) for n in ("train", "held_out"))
    assert (len(train), len(held_out)) == (1_800_000, 600_000) and train.max() <= held_out.min()
