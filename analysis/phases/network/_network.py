"""Build a network from its description, and ask it for a shortlist."""

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from threadpoolctl import ThreadpoolController
from torch import nn

from ..._errors import InputError
from ..library._library import WEIGHTS, Library
from ._architectures import Architecture
from ._features import features, network_grid, resample
from ._fractions import Levels, Whitening


def build_network(architecture: Architecture, phases: int) -> nn.Sequential:
    """Maps (batch, points) to logits of shape (batch, phases × levels). Padding is "same"."""
    if architecture.components:
        layers: list[nn.Module] = [Whitening(architecture.points, architecture.components)]
        width = architecture.components
    else:
        layers, width = _convolutions(architecture)
    for size in architecture.dense:
        layers.append(nn.Linear(width, size))
        layers += [nn.BatchNorm1d(size), nn.ReLU()] * architecture.modern
        layers.append(nn.Dropout(architecture.dropout))
        width = size
    output = nn.Linear(width, phases * (1 if architecture.fractions else architecture.levels))
    nn.init.constant_(output.bias, -3.0)  # most phases are absent from most patterns
    network = nn.Sequential(*layers, output)
    if architecture.fractions:
        network.append(Levels(architecture.levels))
    return network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]


def _convolutions(architecture: Architecture) -> tuple[list[nn.Module], int]:
    """The layers before the dense ones, and how many numbers they give."""
    # One-row images: torch's channels-last kernels are its fastest on a CPU, and are 2-D only.
    layers: list[nn.Module] = [nn.Unflatten(1, (1, 1, architecture.points))]
    channels, length = 1, architecture.points
    for filters, kernel, stride, pool, pool_stride in architecture.convolutions:
        layers.append(nn.Conv2d(channels, filters, (1, kernel), (1, stride), (0, kernel // 2)))
        channels, length = filters, (length + kernel // 2 * 2 - kernel) // stride + 1
        if pool * pool_stride > 1:
            layers.append(nn.MaxPool2d((1, pool), (1, pool_stride), (0, (pool - 1) // 2)))
            length = (length + (pool - 1) // 2 * 2 - pool) // pool_stride + 1
        layers += [nn.BatchNorm2d(filters)] * architecture.modern + [nn.ReLU(inplace=True)]
    layers += [_Inception(channels) for _ in range(architecture.inceptions)]
    return [*layers, nn.Flatten()], channels * length


class _Inception(nn.Module):
    """Four branches side by side, which keep the size of their input."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        share = channels // 4

        def branch(first: nn.Module, width: int, kernel: int) -> nn.Module:
            return nn.Sequential(first, nn.Conv2d(width, share, (1, kernel), padding="same"))

        def squeeze() -> nn.Module:
            return nn.Sequential(nn.Conv2d(channels, 2 * share, 1), nn.ReLU())

        self.branches = nn.ModuleList(
            [
                branch(nn.Identity(), channels, 1),
                branch(squeeze(), 2 * share, 3),
                branch(squeeze(), 2 * share, 5),
                branch(nn.MaxPool2d((1, 3), 1, (0, 1)), channels, 1),
            ]
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.cat([branch(x) for branch in self.branches], dim=1).relu()


def torch_device(name: str) -> torch.device:
    """The named device, if there is one."""
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(f"torch sees no GPU {name!r}; install its CUDA build or use device cpu.")
    return device


class Network:
    """A bundle's trained network."""

    def __init__(self, library: Library, device: str = "cpu") -> None:
        self._device = torch_device(device)
        try:
            assert library.folder is not None
            description = library.manifest["network"]
            self.architecture = Architecture(**description["architecture"])
            self.phases: int = description["phases"]
            """It knows the library's first so many phases."""
            # Spend no time, and none of the caller's random numbers, on first weights.
            with torch.device("meta"):
                self.module = build_network(self.architecture, self.phases).eval()
            self.module.load_state_dict(load_file(library.folder / WEIGHTS), assign=True)
        except KeyError, ValueError, RuntimeError, OSError, SafetensorError:
            raise InputError(
                f"The network in {library.folder} is damaged; copy or train the bundle again."
            ) from None
        self.module.to(self._device, torch.float32, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._grid = network_grid(self.architecture.points)
        self._openmp = ThreadpoolController().select(user_api="openmp")

    def __call__(self, q: np.ndarray, intensity: np.ndarray) -> np.ndarray:
        """The probability of each phase in a pattern. Q is in Å⁻¹."""
        curve = resample(q, intensity, self._grid)[None].astype(np.float32)
        torch.get_num_threads()  # A thread's first call sets its OpenMP count, over our limit.
        # For one pattern, waiting for a second core that is busy with frames costs ten times more.
        with self._openmp.limit(limits=1), torch.inference_mode():
            logits = self.module(torch.from_numpy(features(self._grid, curve)).to(self._device))
            return logits.sigmoid().reshape(self.phases, -1).sum(dim=1).clamp(max=1).cpu().numpy()
