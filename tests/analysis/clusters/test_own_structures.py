from dataclasses import replace

import numpy as np
import pytest
from phasewatch.analysis import InputError, Pattern
from phasewatch.analysis.clusters import (
    Cluster,
    ClusterFinder,
    ClusterSettings,
    debye_intensity,
    load_bundle,
    particles_of,
)
from phasewatch.analysis.reduction import PDFSettings, compute_pdf
from phasewatch.storage.files import read_pdf

from tests.training.clusters.test_catalogue import placed, write_cif

Q = np.linspace(0.5, 22, 900)
PARA, LINDQVIST = "icsd_110087_0_1.0rscale", "icsd_187250_1_1.1rscale"


def measured(cluster):
    intensity = debye_intensity(cluster, Q, 0.006)
    return compute_pdf(Pattern(Q, intensity), cluster.formula, PDFSettings(qmax=20))


def finder_of(path, **settings):
    return ClusterFinder(ClusterSettings(model=str(path), **settings))


def test_one_xyz_file_is_confirmed_or_refused(tmp_path, simulate):
    (tmp_path / "mine.xyz").write_text(load_bundle().cluster(PARA).to_xyz())
    finder = finder_of(tmp_path / "mine.xyz")
    assert [part.name for part in finder(simulate({PARA: 1}, 0.1)).mixture] == ["mine"]
    other = finder(simulate({LINDQVIST: 1}, 0.1))
    assert other.unknown_cluster and other.candidates[0].probability == 0
    with pytest.raises(InputError, match="no classifier was trained on mine"):
        finder.explain(simulate({PARA: 1}), "mine")


def test_a_folder_gives_mixtures_and_names_what_it_skips(tmp_path, simulate):
    (tmp_path / "para.xyz").write_text(load_bundle().cluster(PARA).to_xyz())
    atoms = placed(load_bundle().cluster(LINDQVIST), [5, 5, 5])
    write_cif(tmp_path / "salt.cif", (22, 22, 22, 90, 90, 90), atoms, "P -1")
    (tmp_path / "notes.xyz").write_text("to do")
    finder = finder_of(tmp_path)
    found = finder(simulate({PARA: 0.6, LINDQVIST: 0.4}, 0.1)).mixture
    shares = {part.name: part.signal_share for part in found}
    assert shares == pytest.approx({"para": 0.6, "salt": 0.4}, abs=0.03)
    assert [sentence.split()[0] for sentence in finder.bundle.skipped] == ["notes.xyz"]
    assert not finder.stale()
    (tmp_path / "para.xyz").unlink()
    assert finder.stale()


def test_a_bare_core_is_found_under_ligands_that_it_lacks(tmp_path):
    whole = load_bundle().cluster("model_Mo8O26")
    metal = np.equal(whole.elements, "Mo")
    (tmp_path / "core.xyz").write_text(Cluster("", ("Mo",) * 8, whole.xyz[metal]).to_xyz())
    (tmp_path / "other.xyz").write_text(load_bundle().cluster("model_Mo12PO40").to_xyz())
    assert [part.name for part in finder_of(tmp_path)(measured(whole)).mixture] == ["core"]


@pytest.mark.parametrize(
    "name", ["Cu147 icosahedron(4)", "Cu146 decahedron(3,2,1)", "Cu201 octahedron(7,2)"]
)
def test_a_particle_is_answered_as_its_motif_and_size(name):
    finder = finder_of("particles")
    particle = finder.structure(name)
    (found,) = finder(measured(replace(particle, xyz=0.99 * particle.xyz))).mixture
    assert found.common_name == particle.common_name
    # Copper has 0.085 atoms in a cubic ångström.
    assert np.pi / 6 * found.diameter**3 * 0.085 == pytest.approx(len(particle.xyz), rel=0.15)


def test_particles_need_their_metal(simulate):
    with pytest.raises(InputError, match="need their metal"):
        finder_of("particles")(simulate({PARA: 1}))


def test_au144_is_one_decahedral_particle_whatever_else_is_on_offer(shared, tmp_path):
    pdf = read_pdf(shared / "nanoparticles/Au144pMBA.gr")
    for particle in (*particles_of("Au"), *particles_of("Pt")):
        if 50 < len(particle.xyz) < 250:
            (tmp_path / f"{particle.name}.xyz").write_text(particle.to_xyz())
    for finder in ClusterFinder(), finder_of(tmp_path, metals=()):
        (found,) = finder(pdf).mixture
        assert found.name.startswith("Au") and "decahedron" in found.name
        assert found.diameter == pytest.approx(16.5, abs=1.5)


def test_a_larger_crystal_is_no_particle(shared):
    assert "crystalline" in ClusterFinder()(read_pdf(shared / "nanoparticles/Pt.gr")).reason
