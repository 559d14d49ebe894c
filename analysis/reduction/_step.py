"""The background and G(r), as steps."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace

from .. import reduction
from .._errors import InputError, describe
from .._result import Result
from .._sample import Sample
from .._step import Step
from ._settings import BackgroundSettings, PDFSettings


@dataclass
class BackgroundStep(Step):
    """Averages each pattern with those before it, and subtracts the sample's background."""

    settings: BackgroundSettings
    name = "background"

    def start(self, sample: Sample, before: Step | None) -> None:
        self._sample = sample
        self._rolling = reduction.RollingSum(self.settings.rolling)
        self._monitors = deque(maxlen=self.settings.rolling)

    def run(self, results: Sequence[Result]) -> list[Result]:
        return [self._subtract(result) for result in results]

    def _subtract(self, result: Result) -> Result:
        assert result.pattern
        sample = self._sample
        pattern = self._rolling(result.pattern)
        self._monitors.append(result.monitor or 1.0)
        result = replace(result, pattern=pattern)
        if "background" in pattern.corrections:
            return result
        if sample.missing_background:
            return result.remark(f"nothing was subtracted: {sample.missing_background}")
        if sample.background is None:
            return result
        # The rolling pattern is a mean, so the monitor must be too.
        monitor = sum(self._monitors) / len(self._monitors) if sample.per_monitor else None
        try:
            found = reduction.subtract_background(
                pattern, sample.background, self.settings, result.temperature, flux_ratio=monitor
            )
        except Exception as error:
            # The pattern is this step's output, so no later step may use it.
            cause = describe(error)
            return replace(result, errors={self.name: cause}).failed(f"{self.name}: {cause}")
        less = replace(found.pattern, subtracted=pattern.intensity - found.pattern.intensity)
        outputs = {**result.outputs, self.name: found}
        result = replace(result, pattern=less, background_scale=found.scale, outputs=outputs)
        if found.oversubtracted:
            return result.remark("the background is over-subtracted")
        return result


@dataclass
class PDFStep(Step):
    """Computes G(r) from each pattern, unless the frame came with one."""

    settings: PDFSettings
    name = "pdf"

    def start(self, sample: Sample, before: Step | None) -> None:
        self._sample = sample

    def run(self, results: Sequence[Result]) -> list[Result]:
        return [result if result.pdf else self._transform(result) for result in results]

    def _transform(self, result: Result) -> Result:
        assert result.pattern
        sample = self._sample
        try:
            if sample.missing_background and "background" not in result.pattern.corrections:
                raise InputError("it needs that background")
            if sample.lacks:
                raise InputError(sample.lacks)
            if not sample.composition:
                raise InputError("the composition is not given; set sample_composition")
            pdf = reduction.compute_pdf(result.pattern, sample.composition, self.settings)
        except InputError as error:
            errors = {**result.errors, self.name: str(error)}
            return replace(result, errors=errors).remark(f"no G(r): {error}")
        return replace(result, pdf=pdf)
