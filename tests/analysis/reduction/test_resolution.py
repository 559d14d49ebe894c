import numpy as np
import pytest
from phasewatch.analysis import InputError, Pattern
from phasewatch.analysis.reduction import Resolution, measure_resolution
from phasewatch.storage.files import read_pattern
from scipy.special import voigt_profile

LAB6 = 2 * np.pi / 4.15689 * np.sqrt([1, 2, 3, 4, 5, 6, 8, 9, 10, 11, 12, 13, 14, 16, 17, 18, 19])
TERMS = {"U": 30.0, "V": -8.0, "W": 9.0, "X": 2.0, "Y": 4.0}


def gsas_widths(terms, theta):
    """The Gaussian's σ and the Lorentzian's full width, in degrees of 2θ."""
    tangent = np.tan(theta)
    sigma = np.sqrt(np.polyval([terms[name] for name in "UVW"], tangent))
    return sigma / 100, (terms["X"] / np.cos(theta) + terms["Y"] * tangent) / 100


def lab6(rng, wavelength, doublet=None):
    """True Voigts in 2θ, as GSAS-II draws them, on a hump and 0.01° off their places."""
    ends = 2 * np.degrees(np.arcsin(np.array([1.0, 6.68]) * wavelength / (4 * np.pi)))
    angle = np.arange(*ends, 0.012)
    q = 4 * np.pi * np.sin(np.radians(angle / 2)) / wavelength
    counts = 200 + 300 * np.exp(-((q - 2) ** 2))
    for line, height in [(wavelength, 1), *([doublet] if doublet else [])]:
        for theta in np.arcsin(LAB6 * line / (4 * np.pi)):
            sigma, gamma = gsas_widths(TERMS, theta)
            offset = angle - 2 * np.degrees(theta) - 0.01
            counts += 2000 * height * voigt_profile(offset, sigma, gamma / 2)
    return Pattern(q, rng.poisson(counts).astype(float), None, wavelength, doublet)


@pytest.mark.parametrize(("wavelength", "doublet"), [(0.7, None), (1.5406, (1.5444, 0.5))])
def test_the_instruments_widths_are_recovered(rng, wavelength, doublet):
    resolution = measure_resolution(lab6(rng, wavelength, doublet), "LaB6")
    theta = np.arcsin(LAB6 * wavelength / (4 * np.pi))
    sigma, gamma = gsas_widths(TERMS, theta)
    whole = 0.5346 * gamma + np.sqrt(0.2166 * gamma**2 + 8 * np.log(2) * sigma**2)
    in_q = np.radians(whole) * 2 * np.pi * np.cos(theta) / wavelength
    assert resolution.fwhm(LAB6) == pytest.approx(in_q, rel=0.03)
    found = gsas_widths(resolution.gsas_terms(wavelength), theta)
    assert found[0] == pytest.approx(sigma, rel=0.08)
    assert found[1] == pytest.approx(gamma, rel=0.15)


def test_another_crystal_or_none_is_refused(rng):
    pattern = lab6(rng, 0.7)
    with pytest.raises(InputError, match="not those of CeO2"):
        measure_resolution(pattern, "CeO2")
    with pytest.raises(InputError, match="not those of LaB6"):
        measure_resolution(Pattern(pattern.q, rng.normal(100, 1, pattern.q.size)), "LaB6")


def test_a_resolution_is_saved_and_only_a_sound_one_is_loaded(tmp_path):
    resolution = Resolution(q=(1, 3), widths=(0.01, 0.02), lorentzian_shares=(0.2, 0.4))
    resolution.save(path := tmp_path / "a.json")
    assert Resolution.load(path) == resolution
    assert resolution.fwhm([0, 2, 9]) == pytest.approx([0.01, 0.015, 0.02])
    text = path.read_text()
    for spoilt, cause in [
        (text.replace('version": 1', 'version": 2'), "newer"),
        (text.replace("0.01", "-0.01"), "calibrate"),
        (text[:50], "calibrate"),
        ("[]", "calibrate"),
    ]:
        path.write_text(spoilt)
        with pytest.raises(InputError, match=cause):
            Resolution.load(path)


def test_a_measured_laboratory_standard(shared):
    pattern = read_pattern(shared / "pattern-files" / "NIST660CBI.gsas", wavelength="Cu")
    top = pattern.intensity.argmax()  # of the 110 line, whose low side is free of Kα2
    flank = slice(top - 30, top + 1)
    half = np.interp(pattern.intensity[top] / 2, pattern.intensity[flank], pattern.q[flank])
    width = measure_resolution(pattern, "LaB6").fwhm(LAB6[1])
    assert width == pytest.approx(2 * (pattern.q[top] - half), rel=0.25)  # it leans a little
