"""One pass over a frame, on a device of torch's."""

import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from torch.nn import functional

from .._errors import InputError
from ._matrix import Matrix
from ._sums import Sums, preview_step

BUNDLE = 32

_Images = Sequence[np.ndarray | None]
_Work = Callable[..., tuple[torch.Tensor, ...]]
_RECORDING = threading.Lock()


class TorchSums:
    """Does what `sum_frame` does, from the same matrix.

    On a GPU, frames that threads hand in together overlap: one is sent while another is summed.
    """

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
        self._idle: dict[tuple[object, ...], list[_Lane]] = defaultdict(list)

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
        images, bounds = (frame, dark, skip), limits.tolist()
        work = partial(self._sums, *bounds)
        if self._device.type == "cuda":
            idle = self._idle[*bounds, *(None if a is None else a.dtype.str for a in images)]
            try:
                lane = idle.pop()
            except IndexError:
                lane = _Lane(work, images, self._device)
            groups, lost, preview, counts = lane(images)
            idle.append(lane)
        else:
            results = work(*(None if image is None else self._put(image) for image in images))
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


class _Lane:
    """One frame's way through a GPU, recorded once so that a frame costs a single launch.

    It has its own stream, and its own pinned memory, which is sent several times as fast.
    """

    def __init__(self, work: _Work, images: _Images, device: torch.device) -> None:
        def run() -> tuple[torch.Tensor, ...]:
            return work(*(t if t is None else t.to(device, non_blocking=True) for t in inputs))

        with _RECORDING:
            self._stream, self._graph = torch.cuda.Stream(device), torch.cuda.CUDAGraph()
            inputs = [None if a is None else torch.tensor(a).pin_memory() for a in images]
            # Streams are dealt from pools. No other lane replays on one of this priority.
            with torch.cuda.stream(torch.cuda.Stream(device, priority=-1)):
                outputs = [result.cpu().pin_memory() for result in run()]
                self._graph.capture_begin(capture_error_mode="thread_local")
                for output, result in zip(outputs, run(), strict=True):
                    output.copy_(result, non_blocking=True)
                self._graph.capture_end()
        self._inputs = [None if tensor is None else tensor.numpy() for tensor in inputs]
        self._outputs = [tensor.numpy() for tensor in outputs]

    def __call__(self, images: _Images) -> list[np.ndarray]:
        for pinned, image in zip(self._inputs, images, strict=True):
            if pinned is not None:
                pinned[...] = image
        with torch.cuda.stream(self._stream):
            self._graph.replay()
        self._stream.synchronize()
        return [output.copy() for output in self._outputs]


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
