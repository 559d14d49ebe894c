import json

import numpy as np
import pytest
from phasewatch.analysis import Pattern
from phasewatch.analysis.crystals import simulate_sphere
from phasewatch.analysis.reduction import PDFSettings, compute_pdf
from phasewatch.storage.files import write_pdf

from tests.cli.test_clusters import run

MODEL = "--model", "common-powders"


@pytest.fixture(scope="module")
def ceria(tmp_path_factory):
    q = np.linspace(0.5, 22, 900)
    intensity = simulate_sphere(q, "CeO2", 24, model="common-powders")
    path = tmp_path_factory.mktemp("pdfs") / "ceria.gr"
    write_pdf(path, compute_pdf(Pattern(q, intensity), "CeO2", PDFSettings(qmax=20)))
    return path


def test_a_g_of_r_gets_the_fields_of_a_pattern_and_its_curve(ceria, tmp_path):
    options = "--qdamp", 0, "--rmax", 28, "--curves", tmp_path, "--json"
    line = json.loads(run("identify", ceria, *MODEL, *options).stdout)
    (found,) = line["phases"]
    assert (found["formula"], found["space_group"], found["qdamp"]) == ("CeO2", "Fm-3m", 0)
    assert (found["weight_fraction"], found["alternatives"]) == (1, [])
    assert found["cell"][0] == pytest.approx(5.411, abs=3 * found["cell_sigma"][0] + 0.002)
    assert found["size"] == pytest.approx(24, rel=0.05)
    assert (line["unknown_phase"], line["near_misses"]) == (False, [])
    r, g, fit = np.loadtxt(tmp_path / "ceria.gr.fit").T
    assert r[-1] == pytest.approx(28)
    assert np.linalg.norm(g - fit) / np.linalg.norm(g) == pytest.approx(line["rwp"], abs=0.01)


@pytest.mark.parametrize("copies", [1, 6])
def test_the_table_names_each_crystal_or_says_unknown(ceria, copies):
    files = [ceria] * copies
    assert run("identify", *files, *MODEL).stdout.count("100%") == 2 * copies
    other = run("identify", *files, *MODEL, "--elements", "Zn,O").stdout
    assert other.count("unknown phase") == copies
