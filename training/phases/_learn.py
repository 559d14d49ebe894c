"""The training loop, which can stop and resume."""

import json
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import nn

from ...analysis import OnProgress, ignore_progress
from ...analysis.phases.network._fractions import Levels, Whitening

Source = Callable[[int, np.random.Generator], tuple[np.ndarray | torch.Tensor, np.ndarray]]
"""Gives so many network inputs, and the phases' height fractions in them."""

_BATCH, _ROUND = 128, 2048
_SAVE_SECONDS = 20
_TO_WHITEN = 8192  # mixtures
_FRACTION_WEIGHT = 30


def targets(heights: np.ndarray, levels: int) -> np.ndarray:
    """The paper's many-hot vectors: for each phase present, a 1 at its level of height fraction."""
    level = np.where(heights > 0, np.minimum(heights * levels, levels - 1).astype(int), -1)
    return (level[..., None] == np.arange(levels)).reshape(len(heights), -1).astype(np.float32)


def predict(network: nn.Module, inputs: np.ndarray | torch.Tensor) -> np.ndarray:
    """The network's outputs as probabilities."""
    device = next(network.eval().parameters()).device
    with torch.inference_mode():
        batches = torch.as_tensor(inputs).split(_BATCH)
        return torch.cat([network(x.to(device).float()).sigmoid() for x in batches]).cpu().numpy()


def learn(
    network: nn.Sequential,
    source: Source,
    mixtures: int,
    levels: int,
    *,
    rate: float,
    batch: int = _BATCH,
    seed: int = 0,
    checkpoint: Path | None = None,
    progress: OnProgress = ignore_progress,
) -> list[float]:
    """Train with Adam, and return the loss of each round of 2,048 mixtures.

    If the source's mixtures are always fresh, that is also a validation loss.
    """
    device = next(network.parameters()).device
    optimiser = torch.optim.Adam(network.parameters(), rate, fused=True)
    losses = _restore(checkpoint, network, optimiser) if checkpoint and checkpoint.exists() else []
    # Half precision is slower than single on a CPU that has to emulate it.
    half = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    if isinstance(first := network[0], Whitening):
        half = False  # it would magnify the rounding
        if not first.projection.any():
            inputs, _ = source(min(mixtures, _TO_WHITEN), np.random.default_rng([seed, 2]))
            first.adapt(torch.as_tensor(inputs).to(device).float())
    saved = time.monotonic()
    for done in range(len(losses) * _ROUND, mixtures, _ROUND):
        progress("Training", done, mixtures)
        network.train()
        count = min(_ROUND, -((done - mixtures) // batch) * batch)
        inputs, heights = source(count, np.random.default_rng([seed, done]))
        arrays = inputs, heights, targets(heights, levels)
        batches = (torch.as_tensor(array).to(device).float().split(batch) for array in arrays)
        total = torch.zeros((), device=device)
        for step, (x, fractions, wanted) in enumerate(zip(*batches, strict=True)):
            share = (done + step * batch) / (mixtures + batch)
            optimiser.param_groups[0]["lr"] = rate * min(0.1 + 30 * share, 1, 1.5 * (1 - share))
            with torch.autocast("cpu", torch.bfloat16, enabled=half):
                loss = _loss(network, x, fractions, wanted)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            total += loss.detach() * batch / count
        losses.append(total.item())
        if checkpoint and time.monotonic() - saved > _SAVE_SECONDS:
            _save(checkpoint, network, optimiser, losses)
            saved = time.monotonic()
    progress("Training", mixtures, mixtures)
    return losses


def _loss(
    network: nn.Sequential, x: torch.Tensor, fractions: torch.Tensor, wanted: torch.Tensor
) -> torch.Tensor:
    """The paper's cross-entropy of the levels, and that of the fractions if they are estimated."""
    hidden = network[:-1](x)
    loss = nn.functional.binary_cross_entropy_with_logits(network[-1](hidden).float(), wanted)
    if isinstance(network[-1], Levels):
        estimate = Levels.fractions(hidden).log()
        divergence = nn.functional.kl_div(estimate, fractions, reduction="batchmean")
        loss = loss + _FRACTION_WEIGHT * divergence / wanted.shape[1]
    return loss


def _save(path: Path, network: nn.Module, optimiser: torch.optim.Adam, losses: list[float]) -> None:
    tensors = dict(network.state_dict())
    for number, state in optimiser.state_dict()["state"].items():
        tensors |= {f"adam/{number}/{key}": value for key, value in state.items()}
    partial = path.with_suffix(".partial")
    plain = {name: tensor.contiguous() for name, tensor in tensors.items()}
    save_file(plain, partial, {"losses": json.dumps(losses)})
    partial.replace(path)


def _restore(path: Path, network: nn.Module, optimiser: torch.optim.Adam) -> list[float]:
    tensors = load_file(path)
    network.load_state_dict({name: tensors[name] for name in network.state_dict()})
    for number, parameter in enumerate(network.parameters()):
        # The fused step needs the moments laid out in memory as their parameter is.
        optimiser.state[parameter] = {
            key: torch.empty_like(parameter).copy_(tensors[f"adam/{number}/{key}"])
            for key in ("exp_avg", "exp_avg_sq")
        } | {"step": tensors[f"adam/{number}/step"].to(parameter.device, copy=True)}
    with safe_open(path, "pt") as file:
        return json.loads(file.metadata()["losses"])
