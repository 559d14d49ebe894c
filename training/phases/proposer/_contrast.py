"""Teach the proposer to tell a mixture's phases from thousands of others.

All of them are scored without gradients, as `Proposer` does it. Only a few, drawn by how much
they matter to the loss, are scored again with gradients. So training takes minutes on a CPU.
"""

import numpy as np
import torch
from torch.nn import functional

from ....analysis.phases.network._evidence import SHIFTS, evidence, places, weight_shapes
from ....analysis.phases.network._proposer import PHASES_A_SAMPLE
from ....analysis.phases.network._sticks import add_up
from ._samples import Samples

type Weights = dict[str, torch.Tensor]
type Lines = tuple[np.ndarray, np.ndarray, np.ndarray]
"""For each phase, the two arrays of `look_ups`, and whether its cell is computed."""

_BATCH = 8  # mixtures
_RATE = 4e-3
_DECOYS = 3000  # offered beside a mixture's own phases
_DRAWN = 16  # of them


def first_weights(width: int = 16, readings: int = 4, seed: int = 0) -> Weights:
    """Random weights, with which all scores are small."""
    generator = torch.Generator().manual_seed(seed)
    weights = {}
    for name, shape in {**weight_shapes(width, readings), "place": (2 * width, 4)}.items():
        scale = 0.05 if name in ("lines", "offsets", "place") else 1.0
        weights[name] = torch.randn(shape, generator=generator) * scale / shape[1] ** 0.5
        weights[name + ".bias"] = torch.zeros(shape[0], 1)
    del weights["place.bias"]
    # A start near the truth: measured cells are seldom far off, and computed ones too large.
    shift = torch.arange(SHIFTS)[:, None].repeat(1, readings) - SHIFTS // 2
    priors = torch.stack([-2 * torch.log1p((shift / 2) ** 2), -0.5 * ((shift - 3.5) / 5) ** 2])
    weights["shifts"] = priors - priors.logsumexp((1, 2), keepdim=True)
    return weights | {"places": torch.from_numpy(places())}


def scores_of(
    table: torch.Tensor, offsets: torch.Tensor, lines: Lines, phases: np.ndarray
) -> torch.Tensor:
    """What `add_up` gives, with gradients, for a row of phases for each curve's `evidence`."""
    rows, shares, computed = (torch.from_numpy(array[phases]) for array in lines)
    curves, readings = len(table), table.shape[-1]
    starts = rows.flatten(1)[..., None] * readings
    wanted = (starts + torch.arange(SHIFTS * readings)).flatten(1)
    found = table.flatten(1).gather(1, wanted).reshape(*rows.shape, -1)
    first = offsets.flatten(2)[torch.arange(curves)[:, None], computed.long()]
    return (first + (shares[..., None] * found).sum(dim=2)).logsumexp(dim=2)


def contrast(weights: Weights, samples: Samples, lines: Lines, steps: int) -> None:
    """Train `weights` in place."""
    learnt = [tensor.requires_grad_() for name, tensor in weights.items() if name != "places"]
    optimiser = torch.optim.Adam(learnt, _RATE, betas=(0.9, 0.99), fused=True)
    rng, generator = np.random.default_rng(0), torch.Generator().manual_seed(0)
    for share in np.arange(steps) / steps:
        optimiser.param_groups[0]["lr"] = _RATE * min(0.05 + 50 * share, 1, 1.2 * (1 - share))
        chosen = rng.integers(len(samples.curves), size=_BATCH)
        true = samples.phases[chosen]
        offered = np.union1d(true[true >= 0], rng.integers(len(lines[0]), size=_DECOYS))
        present = torch.from_numpy((offered == true[..., None]).any(axis=1))
        table, offsets = evidence(weights, torch.from_numpy(samples.curves[chosen]), torch)
        table = table.contiguous()
        tables = table.detach().flatten(1).numpy()
        starts = offsets.detach().flatten(2).numpy()
        plain = [add_up(tables[row], starts[row], *lines, offered) for row in range(_BATCH)]
        scores = torch.tensor(np.array(plain))
        loss = _loss(scores.requires_grad_(), present)
        drawn, slopes = _draw(torch.autograd.grad(loss, scores)[0], present, generator)
        optimiser.zero_grad()
        scores_of(table, offsets, lines, offered[drawn.numpy()]).backward(slopes)
        torch.nn.utils.clip_grad_norm_(learnt, 2.0)
        optimiser.step()


def _loss(scores: torch.Tensor, present: torch.Tensor) -> torch.Tensor:
    """One term ranks each phase above the absent ones; the other makes scores Bayes factors."""
    absent = scores.masked_fill(present, -1e4).logsumexp(dim=1, keepdim=True)
    ranking = (functional.softplus(absent - scores) * present).sum()
    logits = scores + np.log(PHASES_A_SAMPLE / scores.shape[1])
    odds = functional.binary_cross_entropy_with_logits(logits, present.float(), reduction="sum")
    return (ranking + 0.5 * odds) / (PHASES_A_SAMPLE * len(scores))


def _draw(
    slopes: torch.Tensor, present: torch.Tensor, generator: torch.Generator
) -> tuple[torch.Tensor, torch.Tensor]:
    """The present phases and some absent ones, with slopes that on average stand for all."""
    own, own_places = (slopes * present).topk(int(present.sum(dim=1).max()), largest=False)
    absent = slopes * ~present + 1e-20
    drawn = torch.multinomial(absent, _DRAWN, replacement=True, generator=generator)
    each = (absent.sum(dim=1, keepdim=True) / _DRAWN).expand_as(drawn)
    return torch.cat([own_places, drawn], dim=1), torch.cat([own, each], dim=1)
