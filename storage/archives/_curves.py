"""Ready-made patterns and G(r), spelt as documents carry them."""

from typing import Any

from ...analysis import PDF, Pattern


def curve_readings(curve: Pattern | PDF, prefix: str) -> dict[str, Any]:
    """A pattern or G(r) as an event's data."""
    if isinstance(curve, PDF):
        fields = {"r": curve.r, "g": curve.g, "qmin": curve.qmin, "qmax": curve.qmax}
    else:
        fields = {
            "q": curve.q,
            "intensity": curve.intensity,
            "sigma": curve.sigma,
            "wavelength": curve.wavelength,
        }
    return {f"{prefix}_{field}": value for field, value in fields.items() if value is not None}


def curve_metadata(curve: Pattern | PDF) -> dict[str, Any]:
    """How a pattern was measured, for the start document."""
    if isinstance(curve, PDF):
        return {}
    return {
        "pattern_md": {
            "wavelength": curve.wavelength,
            "doublet": curve.doublet and list(curve.doublet),
            "geometry": curve.geometry,
            "corrections": sorted(curve.corrections),
        }
    }
