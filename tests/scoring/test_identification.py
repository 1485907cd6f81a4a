import numpy as np
import pytest
from sklearn.preprocessing import normalize

from pyrfn.scoring.gallery import Enrolled
from pyrfn.scoring.identification import Voices


def clips_of(speakers, each, noise, seed=1):
    voices = np.random.default_rng(0).normal(size=(100, 32))[list(speakers)].repeat(each, 0)
    heard = voices + np.random.default_rng(seed).normal(0, noise, voices.shape)
    return normalize(heard).astype("f4"), np.repeat(list(speakers), each)


def enrolled(vectors, labels):
    names, digests = [f"s{n:02}" for n in labels], list(map(str, range(len(labels))))
    return Enrolled("model", None, vectors[:0]).plus(vectors, names, digests).decided()


def test_the_best_speaker_is_the_nearest_mean_direction():
    (clips, labels), (probes, _) = clips_of(range(9), 3, 1), clips_of(range(9), 2, 1, seed=2)
    order = np.random.default_rng(0).permutation(len(clips))
    cosines = probes @ normalize([clips[labels == n].mean(0) for n in range(9)]).T
    chosen, scores = Voices(clips[order], labels[order]).best(probes)
    assert (chosen == cosines.argmax(1)).all() and scores == pytest.approx(cosines.max(1), abs=1e-5)


def test_the_threshold_lets_about_one_stranger_in_twenty_pass():
    gallery = enrolled(*clips_of(range(40), 4, 0.5))
    passed = [
        np.mean(gallery.voices.best(clips_of(who, 10, 0.5, seed=2)[0])[1] >= gallery.rule.threshold)
        for who in (range(40), range(40, 100))
    ]
    assert passed[0] > 0.98 and passed[1] < 0.15


def test_rnorm_is_used_only_where_it_wins_and_survives_saving(tmp_path):
    easy = enrolled(*clips_of(range(8), 9, 0.1))
    assert not (easy.rule.contest or easy.rule.rnorm)  # the cosine has left nothing to mend
    assert enrolled(*clips_of(range(8), 4, 0.1)).rule.contest is None

    def with_channels(seed):
        """A strong offset in two directions, which only a regression can learn to ignore."""
        clips, labels = clips_of(range(12), 30, 0.3, seed)
        offsets = np.random.default_rng(seed).normal(0, 2, (len(clips), 2))
        return normalize(clips + offsets @ np.eye(2, 32)).astype("f4"), labels

    (clips, labels), (probes, truth) = with_channels(1), with_channels(2)
    (hard := enrolled(clips, labels)).save(tmp_path / "gallery")
    chosen = Enrolled.load(tmp_path / "gallery").voices.best(probes)[0]
    assert hard.rule.rnorm and (chosen == hard.voices.best(probes)[0]).all()
    assert (chosen == truth).mean() > (Voices(clips, labels).best(probes)[0] == truth).mean()
