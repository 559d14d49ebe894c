from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from phasewatch.analysis import PDF, Analyser, AnalysisSettings, InputError, Pattern, Result, Series
from phasewatch.analysis.clusters import ClusterFinder, simulate_scattering
from phasewatch.analysis.crystals import CrystalFinder, CrystalSettings, simulate_sphere
from phasewatch.analysis.reduction import PDFSettings, compute_pdf
from phasewatch.storage.files import read_pdf

Q = np.linspace(0.5, 22, 1100)
MODEL = "common-powders"
DECAVANADATE = "2226169_0_1.0rscale"


@pytest.fixture(scope="module")
def finder():
    return CrystalFinder(CrystalSettings(model=MODEL))


@cache
def sphere(name, diameter, expansion=0.0):
    """By the Debye sum over atoms, where the fit sums over reflections."""
    return simulate_sphere(Q * (1 + expansion), name, diameter, model=MODEL, u_iso=0.006)


def reduced(intensity, composition, noise=0.0, seed=0):
    noisy = intensity + noise * intensity[-1] * np.random.default_rng(seed).normal(size=len(Q))
    return compute_pdf(Pattern(Q, noisy), composition, PDFSettings(qmax=20, rmax=40))


def test_a_sphere_gives_its_phase_cell_size_and_displacement(finder):
    pdf = reduced(sphere("CeO2", 24, 0.02), "CeO2", 0.01)
    result = finder(pdf)
    (found,) = result.crystals
    assert (found.formula, found.space_group, found.metal_share) == ("CeO2", "Fm-3m", 1)
    assert found.cell == pytest.approx([5.411 * 1.02] * 3 + [90] * 3, abs=0.005)
    assert found.size == pytest.approx(24, rel=0.05)
    assert found.u_iso["Ce"] == pytest.approx(0.006, abs=0.0015)
    fitted = np.isfinite(result.fit)
    rw = np.linalg.norm((pdf.g - result.fit)[fitted]) / np.linalg.norm(pdf.g[fitted])
    assert result.rw == pytest.approx(rw, abs=0.005)
    assert rw < 0.15 and not result.unknown_phase


def test_uncertainties_match_the_scatter_between_noisy_frames():
    finder = CrystalFinder(CrystalSettings(model=MODEL, qdamp=0))
    pdfs = [reduced(sphere("TiO2_anatase", 24), "TiO2", 0.05, seed) for seed in range(30)]
    found = [result.crystals[0] for result in finder.series()(pdfs)]
    values = np.array([(c.cell[0], c.cell[2], c.size) for c in found])
    sigmas = np.array([(c.cell_sigma[0], c.cell_sigma[2], c.size_sigma) for c in found])
    ratios = values.std(axis=0) / sigmas.mean(axis=0)
    assert (ratios < 1.5).all()
    assert (ratios[:2] > 0.5).all()
    # A size comes from the strong peaks, where the model's error outweighs the noise.
    assert abs(values[:, 2].mean() - 24) < 2 * sigmas[:, 2].mean() < 0.15 * 24


def test_two_polymorphs_are_told_apart_and_weighed(finder):
    both = 0.6 * sphere("TiO2_anatase", 24) + 0.4 * sphere("TiO2_rutile", 28)
    found = finder(reduced(both, "TiO2", 0.01)).crystals
    assert [c.name.split("_")[1] for c in found] == ["anatase", "rutile"]
    assert [c.weight_fraction for c in found] == pytest.approx([0.6, 0.4], abs=0.04)


def test_a_crystal_that_is_not_on_offer_is_unknown(finder):
    result = finder(reduced(sphere("CeO2", 24), "CeO2"), ["Ti", "Zn", "Ni"])
    assert result.unknown_phase and not result.crystals


@pytest.mark.parametrize("g", [lambda pdf: 0 * pdf.g, lambda pdf: pdf.g])
def test_zeros_and_noise_hold_no_crystal(finder, g):
    for seed in range(5):
        pdf = reduced(np.ones(len(Q)) * 10, "TiO2", 1, seed)
        assert not finder(replace(pdf, g=g(pdf))).crystals


@pytest.mark.parametrize("rows", [slice(None, None, 15), slice(230, 2000), slice(None, 1300, 5)])
def test_any_grid_serves_without_limits_or_composition(finder, rows):
    whole = reduced(sphere("CeO2", 24), "CeO2", 0.01)
    result = finder(PDF(whole.r[rows], 1e-6 * whole.g[rows]), "CeO2")
    assert result.qmax == pytest.approx(20, abs=0.8)
    assert result.crystals[0].size == pytest.approx(24, rel=0.1)


def test_a_short_range_says_why(finder):
    whole = reduced(sphere("CeO2", 24), "CeO2")
    with pytest.raises(InputError, match="must reach 10 Å"):
        finder(PDF(whole.r[:800], whole.g[:800]))


@pytest.fixture(scope="module")
def crystallisation():
    shares = np.linspace(-0.3, 1.2, 16).round(2).clip(0, 1)
    sizes = np.where(shares < 0.5, 20, 26)
    dissolved = simulate_scattering(Q, {DECAVANADATE: 1})
    pdfs = [
        reduced((1 - x) * dissolved + x * sphere("V2O5", size), "VO3", 0.005, seed)
        for seed, (x, size) in enumerate(zip(shares, sizes, strict=True))
    ]
    return shares, sizes, pdfs


def test_a_series_gives_each_share_of_the_metal_and_marks_the_crystal(crystallisation):
    shares, sizes, pdfs = crystallisation
    settings = AnalysisSettings(clusters={}, crystals={"model": MODEL}, changes={})
    results = Series(Analyser(), settings)([Result(n, pdf=pdf) for n, pdf in enumerate(pdfs)])
    assert [r.errors for r in results] == [{}] * len(pdfs)
    assert [r.value("crystal_share") for r in results] == pytest.approx(shares, abs=0.05)
    dissolved = [sum(part.metal_share for part in r.clusters.mixture) for r in results]
    assert dissolved == pytest.approx(1 - shares, abs=0.05)
    grown = [r.value("crystal_size") for r, share in zip(results, shares, strict=True) if share]
    assert grown == pytest.approx(sizes[shares > 0], rel=0.1)
    named = [(c.kind, c.subject[:4]) for r in results for c in r.changes if c.subject]
    assert named == [("appeared", "V2O5"), ("vanished", "V10O")]


@pytest.mark.parametrize("clusters", [None, {"metals": ("W",)}])
def test_a_precursor_that_nothing_explains_is_followed_by_its_own_shape(crystallisation, clusters):
    shares, sizes, pdfs = crystallisation
    settings = AnalysisSettings(clusters=clusters, crystals={"model": MODEL})
    results = Series(Analyser(), settings)([Result(n, pdf=pdf) for n, pdf in enumerate(pdfs)])
    assert [bool(r.crystals.crystals) for r in results] == (shares > 0).tolist()
    assert [r.crystals.unknown_phase for r in results] == (shares < 1).tolist()
    grown = [r for r in results if r.crystals.crystals]
    assert [r.value("crystal_share") for r in grown] == pytest.approx(shares[shares > 0], abs=0.05)
    assert [r.value("crystal_size") for r in grown] == pytest.approx(sizes[shares > 0], rel=0.1)


def test_no_share_is_given_beside_a_cluster_that_was_never_seen_alone(finder, crystallisation):
    (found,) = finder(crystallisation[2][7]).crystals
    assert (found.formula, found.metal_share) == ("V2O5", None)


def test_a_bulk_powder_gets_only_a_least_size(shared, inorganic):
    (found,) = inorganic(read_pdf(shared / "series/srfe2as2/SrFe2As2_150K.gr")).crystals
    assert (found.space_group, found.size_is_limit) == ("Fmmm", True)


def test_one_frame_alone_shows_both(finder, crystallisation):
    shares, _, pdfs = crystallisation
    stored = replace(pdfs[7], r=pdfs[7].r.astype(np.float32), g=pdfs[7].g.astype(np.float32))
    crystals, clusters = finder.series().beside(stored, ClusterFinder()(stored))
    assert crystals.crystals[0].metal_share == pytest.approx(shares[7], abs=0.05)
    assert [part.common_name for part in clusters.mixture] == ["decavanadate"]


@pytest.mark.parametrize(
    ("name", "group", "edge", "size"),
    [
        # PDFfit2's, from benchmarks.accuracy.crystals. Nickel is a bulk powder.
        ("nanoparticles/IrO2_3nm.gr", "P42/mnm", 4.527, 14.0),
        ("nanoparticles/CeO2.gr", "Fm-3m", 5.411, 22.3),
        ("nanoparticles/Pt.gr", "Fm-3m", 3.933, 38.8),
        ("nanoparticles/spinel.gr", "Fd-3m", 8.334, 305.0),
        ("pdfgetx3/ni-kapton/Ni.gr", "Fm-3m", 3.525, None),
    ],
)
def test_measured_crystals_agree_with_pdffit2(shared, inorganic, name, group, edge, size):
    (found,) = inorganic(read_pdf(shared / name)).crystals
    assert found.space_group == group
    assert found.cell[0] == pytest.approx(edge, rel=0.003)
    assert found.size == (size and pytest.approx(size, rel=0.15))


@pytest.mark.parametrize(
    "name",
    [
        "clusters/DanMAX_AlphaKeggin.gr",
        "nanoparticles/Au144pMBA.gr",
        "nanoparticles/IrO2_1nm.gr",
        "pdfgetx3/tio2-ito-glass-microwave/glass_noBKGsub.gr",
    ],
)
def test_measured_clusters_and_glass_are_no_crystals(shared, inorganic, name):
    result = inorganic(read_pdf(shared / name))
    assert result.unknown_phase and not result.crystals


def test_a_large_library_needs_the_elements(inorganic):
    pdf = reduced(sphere("CeO2", 24), "CeO2")
    with pytest.raises(InputError, match="give the sample's elements"):
        inorganic(replace(pdf, composition=None))


@pytest.fixture(scope="module")
def inorganic():
    return CrystalFinder()
