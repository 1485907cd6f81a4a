import copy
import sys

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from pyrfn import RFN, add_rfn
from pyrfn.errors import UserError
from tests.helpers import shell


@pytest.fixture
def resnet():
    return pytest.importorskip("torchvision.models").resnet18(num_classes=3).eval()


def test_torchvisions_resnet_keeps_its_state_dict_and_gains_the_layers(resnet):
    plain, x, rfn = copy.deepcopy(resnet), torch.randn(2, 3, 40, 50), RFN(0.3)
    changed = copy.deepcopy(add_rfn(resnet, after=["layer1", "layer2"], relaxation=0.3))
    changed.load_state_dict(plain.state_dict())
    stem = plain.maxpool(plain.relu(plain.bn1(plain.conv1(rfn(x)))))
    maps = plain.layer4(plain.layer3(rfn(plain.layer2(rfn(plain.layer1(stem))))))
    assert_close(changed(x), plain.fc(maps.mean((2, 3))))
    changed.train()(x).square().sum().backward()
    assert changed.conv1.weight.grad.abs().sum() > 0


@pytest.mark.parametrize("shape", [(2, 30, 8), (2, 3, 30, 8)])
def test_time_by_frequency_with_or_without_channels(shape):
    x = torch.randn(shape)
    expected = RFN()(x.view(2, -1, 30, 8).mT).mT.reshape(shape)
    assert_close(add_rfn(nn.Identity(), layout="tf")(x), expected)
    assert_close(
        add_rfn(nn.Sequential(nn.Identity()), "0", at_input=False, layout="tf")(x), expected
    )


def test_mistakes_are_named_and_change_nothing(resnet):
    with pytest.raises(UserError, match=r"no module 'layer5'; the choices are: conv1, .*layer4"):
        add_rfn(resnet, ["layer1", "layer5"])
    with pytest.raises(UserError, match=r"the choices are: layer2\.0, layer2\.1$"):
        add_rfn(resnet, "layer2.7")
    assert not resnet.layer1._forward_hooks
    with pytest.raises(UserError, match=r"after fc needs .* \(1, 3\)"):
        add_rfn(resnet, "fc")(torch.randn(1, 3, 32, 32))
    with pytest.raises(UserError, match="twice at the input"):
        add_rfn(resnet)


def test_the_layer_alone_loads_only_torch():
    code = (
        "import sys, torch; before = set(sys.modules); from pyrfn import RFN, add_rfn;"
        "print({n.split('.')[0] for n in set(sys.modules) - before} - sys.stdlib_module_names)"
    )
    assert shell(sys.executable, "-c", code).stdout == "{'pyrfn'}\n"
