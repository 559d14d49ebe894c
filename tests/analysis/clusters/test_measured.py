from dataclasses import replace

import numpy as np
import pytest
from phasewatch.analysis.clusters import ClusterFinder, ClusterSettings
from phasewatch.storage.files import read_pdf


def is_alpha_keggin(cluster):
    """Twelve W on a cuboctahedron: each has four neighbours and one W opposite."""
    xyz = cluster.xyz[np.equal(cluster.elements, "W")]
    xyz = xyz - xyz.mean(axis=0)
    apart = np.sort(np.linalg.norm(xyz[:, None] - xyz, axis=2), axis=1)
    shells = np.repeat([0, 3.5, 5.0, 6.05, 7.0], [1, 4, 2, 4, 1])
    return len(xyz) == 12 and np.abs(apart - shells).max() < 0.35


@pytest.fixture
def keggin(shared):
    return read_pdf(shared / "clusters/DanMAX_AlphaKeggin.gr")


@pytest.mark.parametrize("metals", [None, ()])
def test_the_metatungstate_solution_is_one_alpha_keggin_cage(keggin, metals):
    finder = ClusterFinder(ClusterSettings(metals=metals))
    result = finder(keggin)
    (found,) = result.mixture
    assert is_alpha_keggin(finder.structure(found.name))
    assert found.name == result.candidates[0].name
    assert result.rw <= 0.28


def test_it_stays_one_cage_through_a_noisy_series(finder, keggin, simulate):
    size = np.linalg.norm(keggin.g[100:2001])
    pdfs = [replace(keggin, g=keggin.g + size * simulate({}, 0.2, n).g) for n in range(60)]
    (names,) = {tuple(c.name for c in result.mixture) for result in finder.series()(pdfs)}
    assert [is_alpha_keggin(finder.structure(name)) for name in names] == [True]


def test_crystals_and_glass_are_unknown_even_with_every_metal_allowed(shared):
    finder = ClusterFinder(ClusterSettings(metals=()))
    paths = [*shared.glob("pdfgetx3/**/*.gr"), *shared.glob("clusters/*Ce6*.gr")]
    results = {path.name: finder(read_pdf(path)) for path in paths}
    assert len(paths) == 15
    assert [name for name, result in results.items() if not result.unknown_cluster] == []
    assert "glass" in results["glass_noBKGsub.gr"].reason


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:open_text is deprecated")
def test_accuracy_against_debyecalculator():
    from benchmarks.accuracy.clusters import Trial, clean, in_situ

    trial = Trial(seed=7)
    assert trial.singles(lambda c: clean(c, trial.rng), 1, twins=False)["first"] >= 0.99
    noisy = trial.singles(lambda c: in_situ([c], [1], 0.25, trial.rng), 1)
    assert noisy["first"] >= 0.95
    assert noisy["called mixtures"] <= 0.05
    for noise, least in (0.1, 0.95), (0.25, 0.9):
        pairs = trial.mixtures(2, noise, 300, deformed=False)
        assert pairs["all found"] >= least
        assert pairs["share error of all"] <= 0.05
    assert trial.taken_out(200)["called unknown"] >= 0.85


@pytest.mark.parametrize("name", ["AMWH2O.gr", "DanMAX_AlphaKeggin.gr"])
def test_a_keggin_solution_is_one_cage_whatever_qmax_is_claimed(shared, name):
    finder = ClusterFinder(ClusterSettings(metals=()))
    pdf = read_pdf(shared / "clusters" / name)
    for claimed in (None, *np.arange(17, 24.1, 0.25)):
        result = finder(replace(pdf, qmax=claimed))
        assert [(c.formula[:3], c.common_name) for c in result.mixture] == [("W12", "α-Keggin")]
        assert result.qmax == pytest.approx(20, abs=1.05)
