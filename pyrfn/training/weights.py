"""Copies of a network's weights, for keeping, averaging and interpolating them."""

from torch import nn


class WeightCopy(nn.Module):
    """Batch norm's statistics are among the weights. As a module, it is part of a checkpoint."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        for index, tensor in enumerate(network.state_dict().values()):
            self.register_buffer(f"copy{index}", tensor.clone())

    def take(self, network: nn.Module, share: float = 1) -> None:
        """Move this share of the way to the network's present weights."""
        for index, tensor in enumerate(network.state_dict().values()):
            held = self.get_buffer(f"copy{index}")
            held.copy_(
                held.lerp(tensor, share) if share < 1 and held.is_floating_point() else tensor
            )

    def give(self, network: nn.Module) -> None:
        names = enumerate(network.state_dict())
        network.load_state_dict({name: self.get_buffer(f"copy{index}") for index, name in names})
