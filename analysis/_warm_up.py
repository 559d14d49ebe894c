"""Running the steps once, so that no frame has to wait while their kernels are compiled."""

import numpy as np

from ._analyser import Analyser, AnalysisSettings
from ._data import Pattern
from ._errors import InputError
from ._result import Result
from ._sample import Sample
from ._series import Series
from .reduction import PDFSettings


def warm_up(analyser: Analyser, settings: AnalysisSettings) -> None:
    """Take two made-up patterns through our steps. Raises InputError if one of them fails."""
    q = np.linspace(0.5, 25, 2000)
    rings = Result(pattern=Pattern(q, 10 + 100 * np.sin(q) ** 100))
    # The user's own limits for G(r) may not suit this pattern.
    settings = settings.model_copy(update={"pdf": PDFSettings()})
    for result in Series(analyser, settings, Sample({"W": 1, "O": 3}))([rings, rings]):
        if result.status != "ok":
            raise InputError(result.reason)
