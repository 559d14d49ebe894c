from dataclasses import replace

import numpy as np
import pytest
from phasewatch.analysis import PDF, InputError, Pattern
from phasewatch.analysis.clusters import Cluster, ClusterFinder, ClusterSettings, debye_intensity
from phasewatch.analysis.reduction import PDFSettings, compute_pdf

KEGGIN, PARA = "icsd_281447_0_1.0rscale", "icsd_110087_0_1.0rscale"
LINDQVIST, DECAVANADATE = "icsd_187250_1_1.1rscale", "2226169_0_1.0rscale"
RHENATE, DICHROMATE = "icsd_028118_0_1.0rscale", "icsd_014233_0_0.9rscale"


def shares(result):
    return {component.name: component.signal_share for component in result.mixture}


def test_the_catalogue_is_the_papers_less_what_was_beyond_repair(finder):
    assert len(finder.bundle.manifest["classes"]) == 443
    assert (finder.bundle.classes >= 0).sum() == 413
    assert finder.structure(KEGGIN).formula == "W12O40"
    assert finder.structure("icsd_031897_0_1.1rscale").formula == "W12PO40"


def test_clean_data_name_the_very_cluster(finder, simulate):
    for cluster in finder.bundle.clusters[::20]:
        assert shares(finder(simulate({cluster.name: 1}))) == {cluster.name: 1}


def test_the_fit_recovers_expansion_and_displacement_and_leaves_only_noise(finder, simulate):
    pdf = simulate({PARA: 1}, 0.2, expansion=0.015)
    result = finder(replace(pdf, g=pdf.g * 1e4))
    best, fitted = result.candidates[0], np.isfinite(result.fit)
    assert (best.name, len(result.candidates)) == (PARA, 5)
    assert best.expansion == pytest.approx(0.015, abs=0.002)
    assert best.u_iso == pytest.approx(0.006, abs=0.002)
    assert (pdf.r[fitted].min(), pdf.r[fitted].max()) == (1, 20)
    rw = np.linalg.norm((pdf.g - result.fit / 1e4)[fitted]) / np.linalg.norm(pdf.g[fitted])
    assert best.rw == result.rw == pytest.approx(rw, abs=1e-4)
    assert rw == pytest.approx(0.2, abs=0.02)


def test_candidates_are_tied_only_where_the_noise_hides_their_difference(finder, simulate):
    assert not any(c.tied for c in finder(simulate({PARA: 1}, 0.05)).candidates)
    noisy = [finder(simulate({DICHROMATE: 1}, 0.8, seed)).candidates for seed in range(30)]
    tied = [candidates for candidates in noisy if candidates[0].tied]
    assert len(tied) >= 5
    assert all(c[1].tied and 0.96 > c[0].probability >= c[1].probability for c in tied)
    assert sum(c[0].name != DICHROMATE for c in noisy if not c[0].tied) <= 1


@pytest.mark.parametrize(
    "truth",
    [
        {PARA: 0.7, LINDQVIST: 0.3},
        {DECAVANADATE: 0.5, PARA: 0.5},
        {PARA: 0.4, RHENATE: 0.3, DECAVANADATE: 0.3},
    ],
)
def test_mixtures_are_found_with_their_shares(finder, simulate, truth):
    found = {c.formula[:3]: c.signal_share for c in finder(simulate(truth, 0.1)).mixture}
    assert found == pytest.approx(
        {finder.structure(n).formula[:3]: s for n, s in truth.items()}, abs=0.03
    )


@pytest.mark.parametrize("composition", ["WVO6", "WVO60H110"])
def test_metal_shares_survive_the_ad_hoc_reduction(finder, intensity_of, composition):
    q = np.linspace(0.5, 22, 900)
    intensity = 0.25 / 12 * sum(intensity_of(PARA, q)[:2]) + 0.75 / 10 * sum(
        intensity_of(DECAVANADATE, q)[:2]
    )
    result = finder(compute_pdf(Pattern(q, 7 * intensity), composition, PDFSettings(qmax=20)))
    found = {c.formula[:3]: c.metal_share for c in result.mixture}
    assert found == pytest.approx({"W12": 0.25, "V10": 0.75}, abs=0.05)


def test_only_clusters_of_the_samples_metals_are_offered(finder, simulate):
    pdf = simulate({RHENATE: 1}, 0.1)
    assert finder(pdf).candidates[0].formula.startswith("Re2")
    for result in (
        finder(pdf, ["N", "H", "W", "O"]),
        finder(replace(pdf, composition="W12O40")),
        ClusterFinder(ClusterSettings(metals=("w",)))(pdf, ["Re"]),
    ):
        assert {finder.structure(c.name).metals for c in result.candidates} == {frozenset("W")}


def test_a_metal_that_the_catalogue_lacks_is_unknown(finder, simulate):
    pdf = simulate({PARA: 1})
    told, hinted = finder(pdf, ["Ti", "O"]), finder(replace(pdf, composition="TiO2"))
    assert told.unknown_cluster and not told.candidates and "Ti" in told.reason
    assert hinted.unknown_cluster and hinted.candidates[0].name == PARA and not hinted.mixture


def test_an_excluded_cluster_with_no_likeness_is_unknown(simulate):
    name = "icsd_423149_0_1.1rscale"
    result = ClusterFinder(ClusterSettings(exclude=(name,), metals=("Bi", "W")))(
        simulate({name: 1})
    )
    assert result.unknown_cluster


def test_noise_and_zeros_are_unknown(finder, simulate):
    assert all(finder(simulate({}, 1, seed)).unknown_cluster for seed in range(20))
    assert finder(simulate({})).reason == "G(r) is zero everywhere"


def test_solvent_ripples_make_no_second_cluster(finder, simulate):
    pdf = simulate({PARA: 1}, 0.1)
    ripples = np.sin(2.0 * pdf.r) * np.exp(-pdf.r / 6)
    g = pdf.g + 0.3 * ripples / np.linalg.norm(ripples[100:2001])
    assert list(shares(finder(replace(pdf, g=g)))) == [PARA]


@pytest.mark.parametrize(
    "rows",
    [
        slice(0, 1001, 10),
        slice(150, 2000),
        slice(None, None, 15),
        np.cumsum(np.random.default_rng(0).integers(1, 9, 600)),
    ],
)
@pytest.mark.parametrize("limits", [(0.7, 18), (None, None), (0, 30)])
def test_any_grid_serves_with_or_without_true_limits(finder, simulate, rows, limits):
    whole = simulate({PARA: 1}, 0.1)
    pdf = PDF(whole.r[rows], whole.g[rows].copy(), *limits)
    result = finder(pdf)
    assert list(shares(result)) == [PARA]
    assert result.rw < 0.16
    assert np.array_equal(pdf.g, whole.g[rows])


def test_a_few_missing_points_are_bridged(finder, simulate):
    pdf = simulate({PARA: 1}, 0.1)
    g = np.where(np.arange(len(pdf.r)) % 37, pdf.g, np.nan)
    assert list(shares(finder(replace(pdf, g=g)))) == [PARA]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda p: PDF(p.r / 10, p.g), "r in Å"),
        (lambda p: PDF(p.r[::50], p.g[::50]), "too coarse"),
        (lambda p: PDF(p.r[::-1], p.g), "does not rise"),
        (lambda p: PDF(p.r, p.g[1:]), "differ in length"),
        (lambda p: PDF(p.r[:0], p.g[:0]), "must cover"),
        (lambda p: PDF(p.r, p.g * np.nan), "not a number"),
        (lambda p: PDF(p.r, p.g, 1, 4), "too narrow"),
    ],
)
def test_unusable_data_say_why(finder, simulate, change, words):
    with pytest.raises(InputError, match=words):
        finder(change(simulate({PARA: 1})))


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"metals": ("O",)}, "not a metal"),
        ({"metals": ("Wx",)}, "not an element"),
        ({"model": "no"}, "not a cluster bundle"),
    ],
)
def test_unusable_settings_say_why(settings, words):
    with pytest.raises(InputError, match=words):
        ClusterFinder(ClusterSettings(**settings))


def test_shap_values_add_up_to_the_margin_and_point_at_metal_distances(finder, simulate):
    import xgboost

    pdf = simulate({KEGGIN: 1})
    explanation = finder.explain(pdf, KEGGIN)
    booster, index = finder.bundle.boosters[0], finder.bundle.classes[finder.bundle.index(KEGGIN)]
    rows = xgboost.DMatrix(explanation.features)
    margin = booster.predict(rows, output_margin=True)[0, index]
    assert explanation.shap.sum() + explanation.base[0] == pytest.approx(margin, abs=1e-3)
    ours = finder(pdf).candidates[0].classifier_probability
    assert ours == pytest.approx(booster.predict(rows)[0, index], rel=1e-3)
    r, _, shap = explanation.curve()
    assert not shap[0, r < 1].any()
    assert np.abs(r[shap[0].argmax()] - np.array([3.3, 3.7, 5.0, 6.0, 7.0])).min() < 0.35


def test_a_relative_of_a_missing_cluster_is_only_a_near_miss(finder, simulate):
    same = tuple(c.name for c in finder.bundle.clusters if c.common_name == "decavanadate")
    result = ClusterFinder(ClusterSettings(exclude=same))(simulate({DECAVANADATE: 1}, 0.1))
    assert result.unknown_cluster and not result.mixture
    assert result.near_misses
    assert all(c.probability == 0 for c in result.candidates)


def test_a_large_cluster_that_is_not_on_offer_is_called_neither_crystal_nor_noise(finder):
    cube = np.stack(np.meshgrid(*[np.arange(5)] * 3), -1).reshape(-1, 3)
    bismuth = Cluster("", ("Bi",) * 63, 2.7 * cube[cube.sum(axis=1) % 2 == 0])
    q = np.linspace(0.5, 22, 900)
    pdf = compute_pdf(Pattern(q, debye_intensity(bismuth, q, 0.01)), "Bi", PDFSettings(qmax=20))
    assert finder(pdf).reason.startswith("no cluster on offer explains it")


@pytest.mark.parametrize("claimed", [None, 14, 18, 24])
def test_the_q_range_is_the_one_that_the_data_have(finder, simulate, claimed):
    result = finder(replace(simulate({PARA: 1}, 0.1), qmax=claimed))
    assert result.qmax == pytest.approx(18, abs=0.4)


def test_the_catalogue_has_the_common_cages_by_name_and_no_overlapping_atoms(finder):
    from phasewatch.training.clusters._shipped import overlaps

    names = {(c.formula, c.common_name) for c in finder.bundle.clusters}
    assert names >= {
        ("W12PO40", "α-Keggin"),
        ("Mo6O19", "Lindqvist"),
        ("Mo6AlO24", "Anderson"),
        ("W18P2O62", "Dawson"),
        ("W12O42", "paratungstate B"),
        ("Mo7O24", "heptamolybdate"),
        ("V10O28", "decavanadate"),
        ("Nb10O28", "decaniobate"),
    }
    assert not any(map(overlaps, finder.bundle.clusters))


def test_a_cage_that_the_classifier_never_saw_is_found_by_the_fit(finder, simulate):
    best = finder(simulate({"model_Mo8O26": 1}, 0.2)).candidates[0]
    assert (best.common_name, best.classifier_probability) == ("β-octamolybdate", 0)
