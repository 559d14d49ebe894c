"""Networks as data, for one builder."""

from typing import Annotated

from pydantic import Field

from ..._settings import Settings

_Size = Annotated[int, Field(ge=1, le=10_000)]


class Architecture(Settings):
    """Convolutions, then inception modules, then dense layers."""

    points: _Size
    """The length of the input."""
    convolutions: tuple[tuple[_Size, _Size, _Size, _Size, _Size], ...]
    """Each layer's filters, kernel and stride, and its pooling's size and stride."""
    components: Annotated[int, Field(ge=0, le=1000)] = 0
    """If not 0, so many whitened principal components take the place of the convolutions."""
    inceptions: Annotated[int, Field(ge=0, le=20)] = 0
    dense: tuple[_Size, ...]
    dropout: float = 0.5
    modern: bool = False
    """With batch normalisation and rectified dense layers, which Lee et al. do without."""
    levels: Annotated[int, Field(ge=1, le=10)] = 1
    """Outputs for each phase: equal steps of its height fraction."""
    fractions: bool = False
    """Estimate the height fractions themselves, and read the levels from them."""


_TWO = ((64, 50, 2, 3, 2), (64, 25, 3, 2, 3))
_THREE = ((64, 20, 1, 3, 3), (64, 15, 1, 2, 3), (64, 10, 2, 1, 2))
# The paper gives no sizes for the layers past the third. These keep its length of 126.
_DEEPER = (64, 10, 1, 1, 1)


def _lee(convolutions: tuple[tuple[int, int, int, int, int], ...], **more: int) -> Architecture:
    dense = (2000, 500) if convolutions == _TWO else (2500, 1000)
    return Architecture(points=4501, convolutions=convolutions, dense=dense).model_copy(update=more)


ARCHITECTURES = {
    "compact": Architecture(
        points=1280,
        convolutions=((16, 9, 2, 1, 1), (32, 7, 2, 1, 1), (32, 5, 1, 2, 2), (32, 5, 1, 2, 2)),
        dense=(384,),
        dropout=0,
        modern=True,
    ),
    "fractions": Architecture(
        points=4501,
        convolutions=(),
        components=256,
        dense=(),
        levels=5,
        fractions=True,
    ),
    "cnn_2": _lee(_TWO),
    "cnn_3": _lee(_THREE),
    "cnn_2f": _lee(_TWO, levels=3),
    **{f"cnn_{3 + n}f": _lee((*_THREE, *[_DEEPER] * n), levels=3) for n in range(4)},
    "cnn_3i": _lee(_THREE, inceptions=3, levels=5),
    "cnn_6i": _lee(_THREE, inceptions=6, levels=5),
}
"""The default, our own for height fractions, and those of Lee et al. (2020)."""
