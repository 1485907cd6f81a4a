"""The baseline: the same networks from stock layers, with RFN as the paper's Algorithm 1.

Their parameters come in the order of pyrfn's, so the tests can give both the same weights.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import relu


def algorithm_1(x: Tensor, relaxation: float = 0.5, eps: float = 1e-5) -> Tensor:
    def normalise(over: tuple[int, ...]) -> Tensor:
        mean = x.mean(over, keepdim=True)
        variance = ((x - mean) * (x - mean)).mean(over, keepdim=True)
        return (x - mean) / (variance + eps).sqrt()

    return relaxation * normalise((1, 2, 3)) + (1 - relaxation) * normalise((1, 3))


class Rfn(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return algorithm_1(x)


def conv_norm(inputs: int, outputs: int, kernel: int, stride=1, padding=None) -> list[nn.Module]:
    padding = kernel // 2 if padding is None else padding
    conv = nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False)
    return [conv, nn.BatchNorm2d(outputs)]


def shortcut(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(*(conv_norm(inputs, outputs, 1, stride) if inputs != outputs else []))


class BroadcastBlock(nn.Module):
    def __init__(self, inputs: int, channels: int, bands: int = 4) -> None:
        super().__init__()
        self.keeps_width = inputs == channels
        entry = [] if self.keeps_width else [*conv_norm(inputs, channels, 1), nn.ReLU()]
        depthwise = {"groups": channels, "bias": False}
        self.spectral = nn.Sequential(
            *entry, nn.Conv2d(channels, channels, (3, 1), padding=(1, 0), **depthwise)
        )
        self.band_norm = nn.BatchNorm2d(channels * bands)
        self.temporal = nn.Sequential(
            nn.Conv2d(channels, channels, (1, 3), padding=(0, 1), **depthwise),
            nn.BatchNorm2d(channels),
            nn.SiLU(),
            nn.Conv2d(channels, channels, 1, bias=False),
            nn.Dropout2d(0.1),
        )

    def forward(self, x: Tensor) -> Tensor:
        y = self.spectral(x)
        y = self.band_norm(y.reshape(len(y), self.band_norm.num_features, -1, y.shape[3])).view_as(
            y
        )
        y = y + self.temporal(y.mean(2, keepdim=True))
        return relu(y + x if self.keeps_width else y)


def bcresnet(width: int, outputs: int) -> nn.Module:
    channels = 20 * width
    layers = [Rfn(), *conv_norm(1, channels, 5, 2), nn.ReLU()]
    for size, blocks, pooled in [(10, 2, False), (15, 2, True), (20, 2, True), (25, 3, False)]:
        layers += [nn.MaxPool2d(2)] if pooled else []
        for _ in range(blocks):
            layers.append(BroadcastBlock(channels, size * width))
            channels = size * width
        layers.append(Rfn())
    return nn.Sequential(
        *layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, outputs)
    )


class CpBlock(nn.Module):
    def __init__(self, inputs: int, channels: int, first: int = 1, second: int = 1) -> None:
        super().__init__()
        self.residual = nn.Sequential(
            *conv_norm(inputs, channels, first), nn.ReLU(), *conv_norm(channels, channels, second)
        )
        self.shortcut = shortcut(inputs, channels)

    def forward(self, x: Tensor) -> Tensor:
        return relu(self.residual(x) + self.shortcut(x))


def cpresnet(outputs: int) -> nn.Module:
    layers = [Rfn(), *conv_norm(1, 64, 5, 2, 1), nn.ReLU()]
    for second, pooled in [(1, True), (3, True), (3, False), (1, True)]:
        layers += [CpBlock(64, 64, 3, second), *([nn.MaxPool2d(2)] if pooled else [])]
    for channels in (128, 256):
        layers += [Rfn(), *(CpBlock(c, channels) for c in [channels // 2, *[channels] * 3])]
    head = [*conv_norm(256, outputs, 1), nn.AdaptiveAvgPool2d(1), nn.Flatten()]
    return nn.Sequential(*layers, Rfn(), *head)


class FlattenChannelsLast(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.movedim(1, 3).flatten(1)


def cnn_trad_fpool3(outputs: int) -> nn.Module:
    return nn.Sequential(
        Rfn(),
        *[nn.ZeroPad2d((9, 10, 3, 4)), nn.Conv2d(1, 64, (8, 20)), nn.ReLU(), nn.Dropout(0.5)],
        nn.MaxPool2d(2),
        *[nn.ZeroPad2d((4, 5, 1, 2)), nn.Conv2d(64, 64, (4, 10)), nn.ReLU(), nn.Dropout(0.5)],
        FlattenChannelsLast(),
        *[nn.Linear(64 * 20 * 49, 128), nn.LeakyReLU(0.2), nn.LayerNorm(128, 1e-3)],
        nn.Linear(128, outputs, bias=False),
    )


class ExcitedBlock(nn.Module):
    def __init__(self, inputs: int, channels: int, stride: int) -> None:
        super().__init__()
        conv, norm = conv_norm(inputs, channels, 3, stride)
        self.residual = nn.Sequential(conv, nn.ReLU(), norm, *conv_norm(channels, channels, 3))
        self.excitation = nn.Sequential(
            *[nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, channels // 8), nn.ReLU()],
            *[nn.Linear(channels // 8, channels), nn.Sigmoid()],
        )
        self.shortcut = shortcut(inputs, channels, stride)

    def forward(self, x: Tensor) -> Tensor:
        y = self.residual(x)
        return relu(y * self.excitation(y)[..., None, None] + self.shortcut(x))


class AttentivePool(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.scores = nn.Sequential(nn.Linear(128, 128), nn.Tanh(), nn.Linear(128, 1, bias=False))

    def forward(self, x: Tensor) -> Tensor:
        frames = x.mean(2).transpose(1, 2)
        return (frames * self.scores(frames).softmax(1)).sum(1)


def fast_resnet34(outputs: int) -> nn.Module:
    layers, inputs = [Rfn(), *conv_norm(1, 16, 7, (2, 1)), nn.ReLU()], 16
    for blocks, channels, stride in [(3, 16, 1), (4, 32, 2), (6, 64, 2), (3, 128, 1)]:
        for block in range(blocks):
            layers.append(ExcitedBlock(inputs, channels, 1 if block else stride))
            inputs = channels
        layers.append(Rfn())
    return nn.Sequential(*layers, AttentivePool(), nn.Linear(128, outputs))


class MobileBlock(nn.Module):
    def __init__(self, inputs: int, inner: int, channels: int, stride=1) -> None:
        super().__init__()
        depthwise = nn.Conv2d(inner, inner, 3, stride, 1, groups=inner, bias=False)
        self.residual = nn.Sequential(
            *[*conv_norm(inputs, inner, 1), nn.ReLU()],
            *[depthwise, nn.BatchNorm2d(inner), nn.ReLU()],
            *conv_norm(inner, channels, 1),
        )
        self.adds = inputs == channels
        self.shortcut = nn.Identity() if stride == 1 else nn.AvgPool2d(3, stride, 1)

    def forward(self, x: Tensor) -> Tensor:
        return relu(self.residual(x) + self.shortcut(x) if self.adds else self.residual(x))


def cpmobile(outputs: int) -> nn.Module:
    return nn.Sequential(
        *[Rfn(), *conv_norm(1, 8, 3, 2), nn.ReLU(), *conv_norm(8, 32, 3, 2), nn.ReLU()],
        *[MobileBlock(32, 64, 32), MobileBlock(32, 64, 32), MobileBlock(32, 64, 32, (1, 2)), Rfn()],
        *[MobileBlock(32, 64, 56, (2, 1)), MobileBlock(56, 120, 56), Rfn()],
        *[MobileBlock(56, 120, 104), Rfn()],
        *[*conv_norm(104, outputs, 1), nn.AdaptiveAvgPool2d(1), nn.Flatten()],
    )


class BasicBlock(nn.Module):
    def __init__(self, inputs: int, channels: int, stride: int) -> None:
        super().__init__()
        self.residual = nn.Sequential(
            *conv_norm(inputs, channels, 3, stride), nn.ReLU(), *conv_norm(channels, channels, 3)
        )
        self.shortcut = shortcut(inputs, channels, stride)

    def forward(self, x: Tensor) -> Tensor:
        return relu(self.residual(x) + self.shortcut(x))


class MeanAndDeviation(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([x.mean(-1).flatten(1), (x.var(-1) + 1e-7).sqrt().flatten(1)], 1)


def resnet34(outputs: int) -> nn.Module:
    layers, inputs = [Rfn(), *conv_norm(1, 32, 3), nn.ReLU()], 32
    for blocks, channels, stride in [(3, 32, 1), (4, 64, 2), (6, 128, 2), (3, 256, 2)]:
        for block in range(blocks):
            layers.append(BasicBlock(inputs, channels, 1 if block else stride))
            inputs = channels
        layers.append(Rfn())
    return nn.Sequential(*layers, MeanAndDeviation(), nn.Linear(5120, outputs))


def unit(inputs: int, outputs: int, kernel: int = 1, dilation: int = 1) -> nn.Module:
    conv = nn.Conv1d(inputs, outputs, kernel, padding="same", dilation=dilation)
    return nn.Sequential(conv, nn.ReLU(), nn.BatchNorm1d(outputs))


class Res2Block(nn.Module):
    def __init__(self, dilation: int) -> None:
        super().__init__()
        self.first = unit(512, 512)
        self.units = nn.ModuleList(unit(64, 64, 3, dilation) for _ in range(7))
        self.last = unit(512, 512)
        self.gate = nn.Sequential(nn.Linear(512, 128), nn.ReLU(), nn.Linear(128, 512), nn.Sigmoid())

    def forward(self, x: Tensor) -> Tensor:
        *groups, unchanged = self.first(x).split(64, 1)
        outputs = []
        for group, own in zip(groups, self.units, strict=True):
            outputs.append(own(group + outputs[-1] if outputs else group))
        y = self.last(torch.cat([*outputs, unchanged], 1))
        return x + y * self.gate(y.mean(2)).unsqueeze(2)


class Ecapa(nn.Module):
    def __init__(self, outputs: int) -> None:
        super().__init__()
        self.stem = unit(80, 512, 5)
        self.blocks = nn.ModuleList(map(Res2Block, (2, 3, 4)))
        self.join = nn.Conv1d(1536, 1536, 1)
        self.hidden, self.scores = nn.Conv1d(4608, 128, 1), nn.Conv1d(128, 1536, 1)
        self.head = nn.Sequential(nn.BatchNorm1d(3072), nn.Linear(3072, outputs))

    def forward(self, x: Tensor) -> Tensor:
        maps = [self.stem(algorithm_1(x)[:, 0])]
        for block in self.blocks:
            maps.append(block(maps[-1]))
        x = relu(self.join(torch.cat(maps[1:], 1)))
        whole = MeanAndDeviation()(x).unsqueeze(2).expand(-1, -1, x.shape[2])
        weights = self.scores(self.hidden(torch.cat([x, whole], 1)).tanh()).softmax(2)
        mean = (weights * x).sum(2)
        variance = (weights * x**2).sum(2) - mean**2
        return self.head(torch.cat([mean, variance.clamp(min=1e-7).sqrt()], 1))


FOR_80_BINS = {"resnet34": resnet34, "ecapa_tdnn": Ecapa}
NETWORKS = {
    "bcresnet1": lambda outputs: bcresnet(1, outputs),
    "bcresnet8": lambda outputs: bcresnet(8, outputs),
    "cpresnet": cpresnet,
    "cnn_trad_fpool3": cnn_trad_fpool3,
    "fast_resnet34": fast_resnet34,
    "cpmobile": cpmobile,
}
