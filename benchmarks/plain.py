"""The baseline: the same networks from stock layers, with RFN as the paper's Algorithm 1.

Their parameters come in the order of pyrfn's, so the tests can give both the same weights.
"""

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
        *[nn.Linear(64 * 20 * 49, 128), nn.LeakyReLU(0.2), nn.LayerNorm(128)],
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


NETWORKS = {
    "bcresnet1": lambda outputs: bcresnet(1, outputs),
    "bcresnet8": lambda outputs: bcresnet(8, outputs),
    "cpresnet": cpresnet,
    "cnn_trad_fpool3": cnn_trad_fpool3,
    "fast_resnet34": fast_resnet34,
}
