import json
import re

import numpy as np
import pytest
from phasewatch.analysis import Pattern
from phasewatch.analysis.clusters import load_bundle, simulate_scattering
from phasewatch.analysis.crystals import simulate_sphere
from phasewatch.analysis.reduction import PDFSettings, compute_pdf
from phasewatch.cli import app
from phasewatch.storage.files import write_pdf
from phasewatch.training.clusters import read_xyz
from typer.testing import CliRunner

PARA, LINDQVIST = "icsd_110087_0_1.0rscale", "icsd_187250_1_1.1rscale"
KEGGIN = "icsd_281447_0_1.0rscale"


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def measured(path, shares):
    q = np.linspace(0.5, 22, 900)
    write_pdf(
        path, compute_pdf(Pattern(q, simulate_scattering(q, shares)), "WO3", PDFSettings(qmax=20))
    )
    return path


@pytest.fixture
def para(tmp_path):
    return measured(tmp_path / "para [1].gr", {PARA: 1})


def test_json_has_a_line_a_file_and_a_bad_file_costs_only_itself(para, tmp_path):
    (tmp_path / "short.gr").write_text("\n".join(f"{n / 100} 1" for n in range(200)))
    before = para.read_bytes()
    result = run("clusters", tmp_path / "short.gr", para, "--top", 3, "--json")
    (line,) = map(json.loads, result.stdout.splitlines())
    assert (line["file"], line["unknown_cluster"], len(line["candidates"])) == (str(para), False, 3)
    best = line["candidates"][0]
    assert (best["name"], best["formula"]) == (PARA, "W12O42")
    assert best["probability"] > 0.9 and best["rw"] < 0.1
    assert result.exit_code == 1
    assert "short.gr: G(r) must cover" in result.stderr
    assert para.read_bytes() == before


def test_a_series_is_a_table_with_the_shares(tmp_path):
    paths = [measured(tmp_path / f"{n}.gr", {PARA: 1 - n / 6, LINDQVIST: n / 6}) for n in range(7)]
    rows = [row for row in run("clusters", *paths, "--series").stdout.splitlines() if ".gr" in row]
    assert [("W12O42" in row, "W6O19" in row) for row in rows[::3]] == [
        (True, False),
        (True, True),
        (False, True),
    ]
    assert int(re.findall(r"(\d+)% of the metal", rows[3])[0]) == pytest.approx(50, abs=3)


def test_metals_narrow_the_catalogue(para):
    result = run("clusters", para, "--metals", "V")
    assert "unknown cluster" in result.stdout
    assert "only clusters of V" in result.stdout


def test_candidates_fit_and_shap_are_written_but_not_over_earlier_ones(para, tmp_path):
    arguments = "clusters", para, "-o", tmp_path / "out", "--top", 2
    assert run(*arguments, "--explain").exit_code == 0
    folder = tmp_path / "out" / para.stem
    written = read_xyz(folder / "candidate-1-W12O42.xyz")
    assert written.xyz == pytest.approx(load_bundle().cluster(PARA).xyz, abs=1e-4)
    _, g, fit = np.loadtxt(folder / "fit.txt").T
    assert np.corrcoef(g, fit)[0, 1] > 0.99
    assert "speaks for" in (folder / "shap.html").read_text(encoding="utf-8")
    assert "--overwrite" in run(*arguments).stderr


def test_a_trained_bundle_is_extended_and_used(para, tmp_path):
    for label, name in {"keggin": KEGGIN, "lindqvist": LINDQVIST, "para": PARA}.items():
        (tmp_path / f"{label}.xyz").write_text(load_bundle().cluster(name).to_xyz())
    train = "train", "clusters", "--simulations", 20, "--json"
    run(*train, tmp_path / "keggin.xyz", tmp_path / "lindqvist.xyz", "-o", tmp_path / "two")
    made = json.loads(
        run(*train, tmp_path, "--extend", tmp_path / "two", "-o", tmp_path / "three").stdout
    )
    assert (made["clusters"], len(made["duplicates"])) == (3, 2)
    for model, names in {"two": [], "three": ["para"]}.items():
        line = json.loads(run("clusters", para, "--model", tmp_path / model, "--json").stdout)
        assert [component["name"] for component in line["mixture"]] == names


def test_crystals_join_the_fit_when_asked_for(tmp_path):
    q = np.linspace(0.5, 22, 900)
    solid = simulate_sphere(q, "V2O5", 22, model="common-powders")
    both = 0.4 * solid + 0.6 * simulate_scattering(q, {"2226169_0_1.0rscale": 1})
    write_pdf(tmp_path / "a.gr", compute_pdf(Pattern(q, both), "VO3", PDFSettings(qmax=20)))
    arguments = "clusters", tmp_path / "a.gr", "--crystals", "--library", "common-powders"
    line = json.loads(run(*arguments, "--json").stdout)
    shares = [part["metal_share"] for part in line["mixture"] + line["crystals"]]
    assert shares == pytest.approx([0.6, 0.4], abs=0.05)
    assert re.search(r"V10O28 decavanadate .* V2O5 crystals of 2\d Å", run(*arguments).stdout)
