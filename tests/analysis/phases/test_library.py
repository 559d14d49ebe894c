"""Folders of CIFs and of peak lists as libraries."""

import numpy as np
import pytest
from phasewatch.analysis import InputError
from phasewatch.analysis.phases import load_library, refined_cif, reflections_of, save_bundle

from tests.analysis.phases.cifs import anatase, in_p1, molybdenite, read, rutile, write_oxides

PEAKS = [(1, 1, 0, 3.248, 100), (1, 0, 1, 2.488, 45), (1, 1, 1, 2.188, 20), (2, 1, 1, 1.688, 55)]
LISTS = {
    "sticks.csv": "0,TiO2_,tetragonal,4.594,4.594,2.959,90,90,90\n"
    + "\n".join(f"{h},{k},{m},{20 * np.pi / d},{i}" for h, k, m, d, i in PEAKS)
    + "#",
    "rutile.card": "Formula: Ti O2\nSpace group: P42/mnm\na = 4.594  c = 2.959\n\nd I h k l\n"
    + "".join(f"{d} {i} {h} {k} {m}\n" for h, k, m, d, i in PEAKS),
    "export.txt": "Chemical formula:\tTi O2\na (Å):\t4.594\nb (Å):\t4.594\nc (Å):\t2.959\n"
    "Alpha (°):\t90\nPeak list\nNo.  h  k  l  d [A]  2Theta[deg]  I [%]\n"
    + "".join(f"{n} {h} {k} {m} {d} 30.0 {i}\n" for n, (h, k, m, d, i) in enumerate(PEAKS))
    + "5   1.5 61.8 3\n",
    "TiO2.jcpds": "VERSION: 4\nCOMMENT: rutile\nK0: 210\nSYMMETRY: TETRAGONAL\nA: 4.594\nC: 2.959\n"
    "ALPHAT: 2.4e-5\n" + "".join(f"DIHKL: {d} {i} {h} {k} {m}\n" for h, k, m, d, i in PEAKS),
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("name", LISTS)
def test_a_list_of_peaks_is_a_phase_that_cannot_be_weighed(tmp_path, name, encoding):
    (tmp_path / name).write_text(LISTS[name], encoding, newline="\r\n")
    (tmp_path / "index.csv").write_text("file,formula,a\nx.cif,NiO,4.1\n")
    for model in (tmp_path, tmp_path / name):
        library = load_library(model)
        [[card]] = library.classes
        assert (card.formula, card.weighable, len(card.rotations)) == ("TiO2", False, 16)
        assert library.skipped == ()
    assert library.offered(["Ti", "O"]).tolist() == [0]
    assert library.sticks.q[0, 0] == pytest.approx(2 * np.pi / 3.248, rel=1e-3)
    found = reflections_of(card, 3, None)
    assert found.hkl.tolist() == [list(peak[:3]) for peak in PEAKS[:3]]
    atoms = reflections_of(read(rutile()), 3, 1.54).area[[0, 1, 3]]
    assert found.area == pytest.approx(atoms / atoms[0], rel=0.15)
    assert read(refined_cif(card, card.cell)).listed == pytest.approx(card.listed, rel=1e-3)


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("a = 4.594", "a = 4.9", "not where its cell and indices put them"),
        ("a = 4.594", "", "unit cell is missing"),
        ("Formula: Ti O2", "", "no chemical formula"),
        ("d I h k l", "d I", "columns h, k and l"),
    ],
)
def test_an_unusable_list_says_why(tmp_path, old, new, reason):
    (tmp_path / "bad.card").write_text(LISTS["rutile.card"].replace(old, new))
    with pytest.raises(InputError, match=f"bad.card cannot be used.*{reason}"):
        load_library(tmp_path)


def test_sticks_that_went_through_a_spreadsheet():
    text = LISTS["sticks.csv"]
    saved = "Reference peaks\n" + text.replace(",", ";").replace(".", ",").replace("\n", ";;\n")
    assert read(saved, "a.csv").listed == pytest.approx(read(text, "a.csv").listed)
    with pytest.raises(InputError, match="a row of TiO2 is not"):
        read(text.replace(",45", ",n/a"), "a.csv")


def test_the_published_sticks_are_two_phases(shared):
    library = load_library(shared / "spreads" / "cr-fe-v-o")
    assert library.formulas == ["VCr0.5Fe0.5O4", "SnO2"]
    assert library.index("Cr0.5Fe0.5(VO4)") == 0


@pytest.mark.parametrize(
    ("a", "c", "change"), [(4.56, 2.94, "0.7% smaller"), (4.58, 2.98, "0.7% larger")]
)
def test_a_second_cell_is_kept_and_named(tmp_path, a, c, change):
    (tmp_path / "first.cif").write_text(rutile())
    (tmp_path / "second.cif").write_text(rutile(a, c))
    (tmp_path / "third.cif").write_text(rutile(4.5941))
    library = load_library(tmp_path)
    assert [variant.cell[0] for variant in library.classes[0]] == [4.594, a, 4.5941]
    [note] = library.notes
    assert note.startswith("second has the structure of first")
    assert change in note


def test_a_computed_cell_far_off_along_its_layers_joins_the_measured_one(tmp_path):
    (tmp_path / "mp-2815.cif").write_text(in_p1(read(molybdenite(3.19, 14.2, z=0.64))))
    (tmp_path / "own.cif").write_text(molybdenite())
    library = load_library(tmp_path)
    assert (library.names, library.entries.tolist()) == (["own"], [[1, 1]])
    assert (library.computed[0], library.common[0], library.softness[0]) == (False, True, 1)


def test_only_phases_of_the_given_elements_are_offered(tmp_path):
    library = load_library(write_oxides(tmp_path, Ca=4.81, Mg=4.21, U=4.92))
    assert library.offered(["O", "U", "Mg", "Fe"]).tolist() == [1, 2]
    assert library.offered(["Ca"]).tolist() == []


def test_a_bundle_keeps_labels_and_lists(tmp_path):
    (tmp_path / "anatase.cif").write_text(anatase(chemical_name_mineral="Anatase"))
    (tmp_path / "rutile.card").write_text(LISTS["rutile.card"])
    save_bundle(load_library(tmp_path), b"", tmp_path / "bundle")
    library = load_library(tmp_path / "bundle")
    [atoms], [card] = library.classes
    assert (atoms.sites.labels.tolist(), library.minerals) == (["Ti", "O"], ["Anatase", ""])
    assert len(reflections_of(card, 5, None).q) == 4
