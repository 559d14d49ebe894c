"""Teach the proposer to tell a mixture's phases from thousands of others."""

from collections.abc import Iterable

import numpy as np
import torch
from torch.nn import functional

from ....analysis.phases.network._evidence import SHIFTS, evidence, places, weight_shapes
from ....analysis.phases.network._proposer import PHASES_A_SAMPLE
from ._samples import Samples

Weights = dict[str, torch.Tensor]
Lines = tuple[torch.Tensor, torch.Tensor, torch.Tensor]
"""For each phase, the two arrays of `look_ups`, and whether its cell is computed."""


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


def scores_of(weights: Weights, curves: torch.Tensor, lines: Lines) -> torch.Tensor:
    """What `Proposer` gives, for many curves at once and with gradients: (phases, curves)."""
    rows, line_weights, computed = lines
    table, offsets = evidence(weights, curves, torch)
    table = table.permute(1, 2, 0, 3).flatten(0, 1).flatten(1)
    shifted = rows[:, None] + torch.arange(SHIFTS, device=rows.device)[:, None]
    sums = functional.embedding_bag(
        shifted.flatten(0, 1),
        table,
        mode="sum",
        per_sample_weights=line_weights.repeat_interleave(SHIFTS, dim=0),
    )
    sums = sums.reshape(len(rows), SHIFTS, len(curves), -1)
    measured, loose = offsets.permute(1, 2, 0, 3)
    sums = sums + torch.where(computed[:, None, None, None], loose, measured)
    return sums.logsumexp(1).logsumexp(-1)


def contrast(
    weights: Weights,
    samples: Samples,
    lines: Lines,
    shares: Iterable[float],
    *,
    batch: int = 128,
    decoys: int = 1536,
    rate: float = 6e-3,
) -> list[float]:
    """Train `weights` in place, a step for each share of the way done, and return the losses."""
    device = lines[0].device
    curves, phases = (torch.as_tensor(a, device=device) for a in (samples.curves, samples.phases))
    learnt = [tensor.requires_grad_() for name, tensor in weights.items() if name != "places"]
    optimiser = torch.optim.Adam(learnt, rate, betas=(0.9, 0.99), fused=True)
    generator = torch.Generator(device).manual_seed(0)
    losses = []
    for share in shares:
        optimiser.param_groups[0]["lr"] = rate * min(0.05 + 30 * share, 1, 1.4 * (1 - share))
        chosen = torch.randint(len(curves), (batch,), generator=generator, device=device)
        others = torch.randint(len(lines[0]), (decoys,), generator=generator, device=device)
        true = phases[chosen]
        offered = torch.cat([true.flatten(), others]).clamp(min=0).unique()
        rows, line_weights, computed = (array[offered] for array in lines)
        scores = scores_of(weights, curves[chosen], (rows, line_weights, computed))
        loss = _loss(scores, (offered[:, None, None] == true).any(dim=2))
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(learnt, 2.0)
        optimiser.step()
        losses.append(loss.detach())
    return torch.stack(losses).tolist()


def _loss(scores: torch.Tensor, present: torch.Tensor) -> torch.Tensor:
    """One term ranks each phase above the absent ones; the other makes scores Bayes factors."""
    absent = scores.masked_fill(present, -1e4).logsumexp(dim=0)
    ranking = (functional.softplus(absent - scores) * present).sum()
    logits = scores + np.log(PHASES_A_SAMPLE / len(scores))
    odds = functional.binary_cross_entropy_with_logits(logits, present.float(), reduction="sum")
    return (ranking + 0.5 * odds) / present.sum().clamp(min=1)
