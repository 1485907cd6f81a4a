import torch

from pyrfn.model.layers.specaugment import SpecAugment


def test_each_example_gets_its_own_stripe_of_uniform_width():
    masked = SpecAugment(1, 8, 20)(torch.ones(2000, 1, 32, 100))[:, 0] == 0
    bins, frames = masked.all(2), masked.all(1)
    assert torch.equal(masked, bins[:, :, None] | frames[:, None, :])
    for stripes, limit in [(bins, 8), (frames, 20)]:
        widths = stripes.sum(1)
        assert set(widths.tolist()) == set(range(limit))
        assert abs(widths.float().mean() - (limit - 1) / 2) < 0.3
        assert stripes.int().diff().abs().sum(1).max() == 2


def test_evaluation_masks_nothing():
    assert SpecAugment(2, 8, 20).eval()(torch.ones(4, 1, 32, 100)).all()


def test_a_mask_may_hold_another_value_and_leave_time_alone():
    masked = SpecAugment(1, 6, 0, value=-11.5)(torch.ones(40, 1, 8, 5))
    assert masked.unique().tolist() == [-11.5, 1] and (masked == masked[..., :1]).all()
