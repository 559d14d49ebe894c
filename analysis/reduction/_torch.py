"""One pass over a frame, on a device of torch's."""

import numpy as np
import torch
from torch.nn import functional

from .._errors import InputError
from ._matrix import Matrix
from ._sums import Sums, preview_step

BUNDLE = 32


class TorchSums:
    """Does what `sum_frame` does, from the same matrix."""

    def __init__(self, matrix: Matrix, device: str) -> None:
        self._device = torch.device(device)
        if self._device.type == "cuda" and (self._device.index or 0) >= torch.cuda.device_count():
            raise InputError(f'torch finds no GPU "{device}"; set device = "cpu"')
        members, owners = _bundles(matrix.group.ravel())
        real = members >= 0
        head, tail, inverse = np.moveaxis(matrix.pixel_weights.reshape(-1, 3)[members], -1, 0)
        response = np.divide(1, inverse, out=np.zeros_like(inverse), where=real)
        self._members, self._owners = self._put(members.clip(0)), self._put(owners)
        self._inverse = self._put(inverse * real)
        self._shares = self._put(np.stack([head * real, tail * real, real]))
        self._responses = self._put(np.stack([response * head, response * tail, real, response]))
        self._used = self._put(matrix.group != 0)
        self._groups, self._step = matrix.first.size, preview_step(matrix.group.shape)

    def _put(self, array: np.ndarray) -> torch.Tensor:
        return torch.tensor(array, device=self._device)

    def __call__(
        self,
        frame: np.ndarray,
        dark: np.ndarray | None,
        skip: np.ndarray | None,
        limits: np.ndarray,
        threads: int,
    ) -> Sums:
        images = (None if image is None else self._put(image) for image in (frame, dark, skip))
        results = self._sums(*limits.tolist(), *images)
        groups, lost, preview, counts = (result.cpu().numpy() for result in results)
        return Sums(groups, lost, preview, *counts.tolist())

    def _sums(
        self,
        low: float,
        high: float,
        dark_low: float,
        dark_high: float,
        frame: torch.Tensor,
        dark: torch.Tensor | None,
        skip: torch.Tensor | None,
    ) -> tuple[torch.Tensor, ...]:
        """The fields of `Sums`, the last two as one. No step waits for a value."""
        values = frame.float()
        full = self._used & (values >= high)
        good = self._used & (values >= low) & (values < high)
        if dark is not None:
            pedestal = dark.float()
            good &= (pedestal >= dark_low) & (pedestal < dark_high)
            values = values - pedestal
        if skip is not None:
            good &= skip == 0
        values = torch.where(good, values, 0)

        counts, bad = (
            image.ravel().index_select(0, self._members.ravel()).view_as(self._members)
            for image in (values, ~good)
        )
        bundles = self._bundle_sums(counts, bad)
        totals = bundles.new_zeros(self._groups, 8).index_add_(0, self._owners, bundles)
        total, pixels = (
            functional.avg_pool2d(image[None], self._step, ceil_mode=True, divisor_override=1)[0]
            for image in (values, good.float())
        )
        flanked = full[:, 1:] & (values[:, :-1] > high / 4)
        marks = torch.stack([marked.sum(dtype=torch.int32) for marked in (full, flanked)])
        return totals[:, :4].contiguous(), totals[:, 4:].contiguous(), total / pixels, marks

    def _bundle_sums(self, counts: torch.Tensor, bad: torch.Tensor) -> torch.Tensor:
        head, tail, plain = ((counts * shares).sum(1) for shares in self._shares)
        squares = (counts * self._inverse * counts).sum(1, dtype=torch.float64)
        lost = (torch.where(bad, responses, 0).sum(1) for responses in self._responses)
        return torch.stack([head, tail, squares, plain, *lost], 1)


def _bundles(group: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return rows of one group's pixels, padded with -1, and each row's group.

    Summing the rows first spares a GPU millions of atomic additions to the same few sums.
    """
    sizes = np.bincount(group)
    order = np.argsort(group, kind="stable")[sizes[0] :]
    sizes[0] = 0
    rows = -(-sizes // BUNDLE)
    padding = rows * BUNDLE - sizes
    members = np.full(rows.sum() * BUNDLE, -1, np.int32)
    members[np.arange(order.size) + np.repeat(np.cumsum(padding) - padding, sizes)] = order
    return members.reshape(-1, BUNDLE), np.repeat(np.arange(sizes.size), rows)
