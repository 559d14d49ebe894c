import json

import numpy as np
import pytest
import xgboost
from phasewatch.analysis import PDF, InputError, Pattern
from phasewatch.analysis.clusters import (
    ClusterFinder,
    ClusterSettings,
    debye_intensity,
    load_bundle,
    reduced_structure_function,
)
from phasewatch.training.clusters import (
    Recipe,
    _train,
    explain_catalogue,
    paper_recipe,
    simulate_features,
    train_clusters,
)
from phasewatch.viewer import shap_figure, shap_summary_figure

CLUSTERS = load_bundle().clusters[200::24]
QUICK = Recipe(simulations=30, rounds=8)


def pdf_of(cluster, probe):
    q, r = np.arange(401) / 20, np.arange(1001) / 50
    f = reduced_structure_function(cluster, q[1], len(q), 0.006, probe) * (q >= 0.7)
    return PDF(r, f @ np.sin(np.outer(q, r)), 0.7, 20)


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    return train_clusters(CLUSTERS, tmp_path_factory.mktemp("bundle"), QUICK)


def test_simulations_fill_a_latin_hypercube_and_are_normalised_as_in_the_paper():
    rows = simulate_features(CLUSTERS[0], paper_recipe(), 14, np.random.default_rng(0))
    assert sorted(rows[:, 1].astype(int)) == list(range(14, 28))
    assert rows.shape == (14, 104)
    assert not rows[:, 3:13].any()
    assert (rows[:, 3:].max(axis=1) == 1).all()


@pytest.mark.parametrize(
    "flaw", ["expansion", "strain", "jitter", "noise", "solvent", "background"]
)
def test_each_flaw_shows_in_the_simulations(flaw):
    plain, flawed = (
        simulate_features(CLUSTERS[0], recipe, 20, np.random.default_rng(0))
        for recipe in (paper_recipe(), paper_recipe(**{flaw: getattr(Recipe(), flaw)}))
    )
    assert 0.005 < np.linalg.norm(flawed - plain) / np.linalg.norm(plain[:, 3:]) < 0.5


def test_training_stops_five_rounds_after_its_best(tmp_path):
    bundle = train_clusters(CLUSTERS, tmp_path, paper_recipe(simulations=8))
    (loss,) = bundle.manifest["scores"]["validation_loss"]
    assert len(loss) < 500
    assert bundle.boosters[0].num_boosted_rounds() == len(loss) - 5


def test_our_walk_of_the_trees_is_xgboosts(bundle):
    rows = simulate_features(CLUSTERS[3], QUICK, 20, np.random.default_rng(5))
    ours = np.array([bundle.forest.probabilities(row) for row in rows])
    assert ours == pytest.approx(bundle.boosters[0].predict(xgboost.DMatrix(rows)), abs=1e-5)
    assert bundle.manifest["scores"]["first"] > 0.7


def test_a_large_catalogue_is_split_among_boosters(tmp_path, monkeypatch):
    monkeypatch.setattr(_train, "_GROUP", 4)
    bundle = train_clusters(CLUSTERS, tmp_path, QUICK)
    assert len(bundle.boosters) == 3
    assert bundle.manifest["scores"]["first"] > 0.7
    assert (explain_catalogue(bundle, count=3).shap.sum(axis=1) > 0).mean() > 0.8


@pytest.mark.parametrize("probe", ["neutron", "electron"])
def test_other_probes_are_trained_and_fitted(tmp_path, probe):
    train_clusters(CLUSTERS, tmp_path, QUICK.model_copy(update={"probes": (probe,)}))
    result = ClusterFinder(ClusterSettings(model=str(tmp_path)))(pdf_of(CLUSTERS[2], probe))
    assert (result.candidates[0].name, result.unknown_cluster) == (CLUSTERS[2].name, False)
    assert result.rw < 0.08


def test_a_joint_bundle_takes_all_its_measurements(tmp_path):
    train_clusters(
        CLUSTERS, tmp_path, paper_recipe(probes=["xray", "saxs", "neutron"], simulations=20)
    )
    finder, cluster = ClusterFinder(ClusterSettings(model=str(tmp_path))), CLUSTERS[4]
    q = np.linspace(0.01, 2, 400)
    others = {
        "saxs": Pattern(q, 3 * debye_intensity(cluster, q)),
        "neutron": pdf_of(cluster, "neutron"),
    }
    best = finder(pdf_of(cluster, "xray"), others=others).candidates[0]
    assert best.name == cluster.name
    assert best.classifier_probability > 0.5
    with pytest.raises(InputError, match="saxs and neutron"):
        finder(pdf_of(cluster, "xray"))


def test_figures_draw_the_shap_values(bundle):
    import plotly.graph_objects as go

    whole = explain_catalogue(bundle, count=2)
    bars, curve = go.Figure(shap_figure(whole)).data
    assert bars.y == pytest.approx(np.abs(whole.shap[:, 3:]).mean(axis=0))
    assert curve.x[-1] == 10
    one = explain_catalogue(bundle, [CLUSTERS[0].name])
    speaks_for, against, _ = go.Figure(shap_figure(one)).data
    assert speaks_for.y + against.y == pytest.approx(one.shap[0, 3:])
    top = go.Figure(shap_summary_figure(whole)).layout.yaxis.ticktext[-1]
    assert top == whole.labels[np.abs(whole.shap).mean(axis=0).argmax()]


def test_nothing_is_overwritten_unasked(bundle, tmp_path):
    with pytest.raises(InputError, match="--overwrite"):
        train_clusters(CLUSTERS, bundle.folder, QUICK)
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="other files"):
        train_clusters(CLUSTERS, tmp_path, QUICK, overwrite=True)


def test_cuda_without_its_build_is_refused_before_any_work(tmp_path, monkeypatch):
    monkeypatch.setattr(xgboost, "build_info", lambda: {"USE_CUDA": False})
    with pytest.raises(InputError, match="no CUDA"):
        train_clusters(CLUSTERS, tmp_path, device="cuda")


@pytest.mark.parametrize(
    ("damage", "words"), [("forest.npz", "damaged"), ("bundle.json", "format 2")]
)
def test_a_damaged_or_newer_bundle_says_so(bundle, tmp_path, damage, words):
    for path in bundle.folder.iterdir():
        (tmp_path / path.name).write_bytes(path.read_bytes())
    (tmp_path / damage).write_text(json.dumps({**bundle.manifest, "format_version": 2}))
    with pytest.raises(InputError, match=words):
        load_bundle(tmp_path)


@pytest.mark.slow
def test_the_papers_benchmark_runs_and_more_simulations_help(tmp_path):
    from benchmarks.papers.anker import main

    main(["--clusters", "12", "--simulations", "2", "30", "--probes", "xray", "-o", str(tmp_path)])
    accuracy = json.loads((tmp_path / "results.json").read_text())["accuracy"]["xray"]
    assert accuracy["30"] > accuracy["2"]
