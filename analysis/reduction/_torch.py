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
        weights = matrix.pixel_weights.reshape(-1, 3)[members]
        self._members, self._owners = self._put(members), self._put(owners)
        self._real = self._put(members >= 0)
        self._head, self._tail, self._inverse = (self._put(weights[..., k]) for k in range(3))
        self._response = torch.where(self._real, 1 / self._inverse.double(), 0)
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
        low, high, dark_low, dark_high = limits.tolist()
        values = self._put(frame).float()
        full = self._used & (values >= high)
        good = self._used & (values >= low) & (values < high)
        if dark is not None:
            pedestal = self._put(dark).float()
            good &= (pedestal >= dark_low) & (pedestal < dark_high)
            values -= pedestal
        if skip is not None:
            good &= self._put(skip) == 0
        values = torch.where(good, values, 0)

        counts = values.ravel()[self._members] * self._real
        bad = ~good.ravel()[self._members] & self._real
        lost = self._response * bad
        terms = (
            *(counts * self._head, counts * self._tail, counts * self._inverse * counts, counts),
            *(lost * self._head, lost * self._tail, bad, lost),
        )
        bundles = torch.stack([term.sum(1, dtype=torch.float64) for term in terms], 1)
        totals = bundles.new_zeros(self._groups, 8).index_add_(0, self._owners, bundles)
        both = torch.stack([values, good.float()])
        blocks = functional.avg_pool2d(both, self._step, ceil_mode=True, divisor_override=1)
        flanked = full[:, 1:] & (values[:, :-1] > high / 4)
        groups, losses = (half.contiguous().cpu().numpy() for half in totals.split(4, 1))
        preview = (blocks[0] / blocks[1]).cpu().numpy()
        return Sums(groups, losses, preview, int(full.sum()), int(flanked.sum()))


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
