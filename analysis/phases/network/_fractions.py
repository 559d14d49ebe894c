"""The first and last layers of our network for height fractions.

A mixture is the sum of its phases, so its fractions are nearly linear in the pattern. Gradient
descent is slow to find that map only because neighbouring points and like phases correlate.
"""

import torch
from torch import nn

_BIN = 3


class Whitening(nn.Module):
    """A pattern's principal components, each scaled to a mean square of 1."""

    projection: torch.Tensor

    def __init__(self, points: int, components: int) -> None:
        super().__init__()
        self.register_buffer("projection", torch.zeros(points // _BIN, components))

    def adapt(self, patterns: torch.Tensor) -> None:
        """Find the components from some training patterns. They are not trained further."""
        binned = _binned(patterns).double()
        squares, directions = torch.linalg.eigh(binned.T @ binned / len(binned))
        scaled = directions / squares.clamp(min=1e-7 * squares[-1].item()).sqrt()
        self.projection.copy_(scaled[:, -self.projection.shape[1] :])

    def forward(self, patterns: torch.Tensor) -> torch.Tensor:
        return _binned(patterns) @ self.projection


class Levels(nn.Module):
    """Reads each phase's level from estimates of the phases' heights.

    All phases share the weights, so where the levels part is learnt once and not for each.
    """

    def __init__(self, levels: int) -> None:
        super().__init__()
        self.own, self.largest = nn.Linear(1, 32), nn.Linear(3, 32)
        self.output = nn.Linear(32, levels)
        nn.init.constant_(self.output.bias, -3.0)

    @staticmethod
    def fractions(heights: torch.Tensor) -> torch.Tensor:
        """Positive, and with a sum of 1."""
        positive = nn.functional.softplus(heights) + 1e-12
        return positive / positive.sum(dim=1, keepdim=True)

    def forward(self, heights: torch.Tensor) -> torch.Tensor:
        fractions = self.fractions(heights)
        largest = nn.functional.pad(fractions, (0, 2)).topk(3).values
        # Stretched, so that small weights already make sharp steps across the range.
        own = self.own(10 * fractions[..., None] - 4) + self.largest(4 * largest)[:, None]
        return self.output(3 * own.tanh()).flatten(1)


def _binned(patterns: torch.Tensor) -> torch.Tensor:
    return patterns.unfold(1, _BIN, _BIN).mean(dim=2)
