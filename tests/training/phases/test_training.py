import json

import numpy as np
import pytest
import torch
from phasewatch.analysis import InputError, Pattern
from phasewatch.analysis.phases import (
    ARCHITECTURES,
    Network,
    PhaseFinder,
    PhaseSettings,
    build_network,
    load_library,
    network_grid,
    simulate_pattern,
)
from phasewatch.training.phases import (
    LeeMixtures,
    RealisticMixtures,
    Recipe,
    _learn,
    _train,
    learn,
    predict,
    targets,
    train_phases,
)

from tests.analysis.phases.cifs import write_oxides

Q = np.linspace(0.7, 7, 1500)


@pytest.fixture(autouse=True)
def _small(monkeypatch):
    monkeypatch.setattr(_train, "_TEST_MIXTURES", 256)
    monkeypatch.setattr(_learn, "_ROUND", 256)


def test_a_trained_bundle_proposes_its_phases_and_reports(tmp_path):
    cifs = write_oxides(tmp_path / "cifs", Mg=4.211, Ca=4.81, Ba=5.523, Ni=4.177, Co=4.26)
    (cifs / "<b>broken.cif").write_text("data_x")
    state = torch.get_rng_state()
    library = train_phases(cifs, tmp_path / "b", Recipe(mixtures=6000))
    assert torch.equal(state, torch.get_rng_state())
    assert library.manifest["scores"]["f1"] > 0.6

    y = simulate_pattern(Q, {"BaO": 1}, model=str(cifs)) + 0.1
    assert Network(load_library(tmp_path / "b"))(Q, y).argmax() == library.index("BaO")
    finder = PhaseFinder(PhaseSettings(model=str(tmp_path / "b")))
    assert [phase.name for phase in finder(Pattern(Q, y)).phases] == ["BaO"]
    report = (tmp_path / "b" / "report.html").read_text()
    assert "<td>CoO<td>NiO" in report.split("tell apart")[1].split("<h2>")[0]
    assert "&lt;b&gt;broken.cif" in report
    with pytest.raises(InputError, match="already holds"):
        train_phases(cifs, tmp_path / "b")


def test_a_stopped_run_resumes_to_the_same_network(tmp_path, monkeypatch):
    monkeypatch.setattr(_learn, "_SAVE_SECONDS", -1)
    cifs, recipe = write_oxides(tmp_path / "cifs", Mg=4.211, Ca=4.81), Recipe(mixtures=768)

    def stop(stage, done, total):
        if done == 512:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train_phases(cifs, tmp_path / "b", recipe, progress=stop)
    steps = []
    resumed = train_phases(cifs, tmp_path / "b", recipe, progress=lambda *step: steps.append(step))
    assert [done for stage, done, _ in steps if stage == "Training"] == [512, 768]
    whole = train_phases(cifs, tmp_path / "whole", recipe)
    assert resumed.manifest["network"] == whole.manifest["network"]
    assert not list((tmp_path / "b").glob("checkpoint*"))


@pytest.mark.slow
def test_extending_a_shipped_bundle_keeps_what_it_knew(tmp_path):
    cifs = write_oxides(tmp_path / "cifs", Ba=5.523, Ni=4.177)
    library = train_phases(cifs, tmp_path / "b", Recipe(extend="common-powders", mixtures=256))
    assert library.names == [*load_library("common-powders").names, "BaO"]
    assert library.manifest["scores"]["in_top_ten"] > 0.85
    assert "ZnO_cod9008877" in json.loads((tmp_path / "b" / "bundle.json").read_text())["credits"]


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_every_architecture_gives_an_output_a_phase_and_level(name):
    architecture = ARCHITECTURES[name]
    with torch.device("meta"):
        network = build_network(architecture, 38).eval()
        assert network(torch.zeros(2, architecture.points)).shape == (2, 38 * architecture.levels)
    if name == "cnn_3":
        assert sum(p.numel() for p in network.parameters()) == pytest.approx(22.6e6, rel=0.01)


def test_levels_are_steps_of_height_fraction():
    heights = np.array([[0, 0.1, 0.38, 1.0]])
    assert targets(heights, 3).tolist() == [[0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 1]]
    assert targets(heights, 1).tolist() == [[0, 1, 1, 1]]


def test_our_fraction_network_learns_the_levels_of_the_papers_mixtures():
    library = load_library("sr-li-al-o")
    source = LeeMixtures(type(library)(library.classes[:6]), "fixed")
    patterns, heights = source(1200, np.random.default_rng(0))

    def stored(count, rng):
        chosen = rng.integers(1000, size=count)
        return patterns[chosen, ::5], heights[chosen]

    torch.manual_seed(0)
    small = ARCHITECTURES["fractions"].model_copy(update={"points": 901, "components": 32})
    network = build_network(small, 6)
    learn(network, stored, 40_000, 5, rate=4e-2)
    best = predict(network, patterns[1000:, ::5]).reshape(200, 6, 5).argmax(axis=2)
    wanted = targets(heights[1000:], 5).reshape(200, 6, 5).argmax(axis=2)
    assert np.mean((best == wanted)[heights[1000:] > 0]) > 0.9  # always the commonest gives 0.5


def test_a_bundle_keeps_our_fraction_network(tmp_path):
    cifs = write_oxides(tmp_path / "cifs", Mg=4.211, Ca=4.81, Ba=5.523)
    train_phases(cifs, tmp_path / "b", Recipe(architecture="fractions", mixtures=2048))
    y = simulate_pattern(Q, {"BaO": 1}, model=str(cifs)) + 0.1
    library = load_library(tmp_path / "b")
    assert Network(library)(Q, y).argmax() == library.index("BaO")


def test_the_papers_data_sets_have_its_size_and_compositions():
    library, rng = load_library("sr-li-al-o"), np.random.default_rng(0)
    library = type(library)(library.classes[:38])
    source = LeeMixtures(library, "fixed")
    patterns, heights = source(100, rng)
    assert (source.size, patterns.shape) == (183_521, (100, 4501))
    np.testing.assert_allclose(heights.sum(axis=1), 1, rtol=1e-6)
    ternary = heights[(heights > 0).sum(axis=1) == 3]
    assert np.unique(ternary) == pytest.approx([0, 0.1, 0.24, 0.38, 0.52, 0.66, 0.8])
    assert len(np.unique(LeeMixtures(library, "random")(20, rng)[1])) > 40


def test_realistic_mixtures_hold_none_to_five_phases_over_cut_ranges():
    source = RealisticMixtures(load_library("common-powders"), network_grid(640))
    patterns, heights = source(400, np.random.default_rng(0))
    assert {*(heights > 0).sum(axis=1)} == {0, 1, 2, 3, 4, 5}
    assert 0.02 < np.isnan(patterns).mean() < 0.3
    assert not np.isinf(patterns).any()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_bundle_trained_on_a_gpu_gives_the_same_opinion_on_both(tmp_path):
    cifs = write_oxides(tmp_path / "cifs", Mg=4.211, Ca=4.81, Ba=5.523)
    train_phases(cifs, tmp_path / "b", Recipe(mixtures=6000), device="cuda")
    library = load_library(tmp_path / "b")
    y = simulate_pattern(Q, {"BaO": 1}, model=str(cifs)) + 0.1
    chances = Network(library, "cuda")(Q, y)
    assert chances.argmax() == library.index("BaO")
    np.testing.assert_allclose(chances, Network(library)(Q, y), atol=0.01)
