import contextlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from phasewatch.analysis import InputError
from phasewatch.analysis.phases import load_library
from phasewatch.analysis.phases.crystal._formula import plain_formula
from phasewatch.analysis.phases.crystal._read import read_cif
from phasewatch.analysis.phases.crystal._reflections import reflections_of

from tests.analysis.phases.cifs import ROCK_SALT, RUTILE, write_oxides

MGO = ROCK_SALT.format(metal="Mg", a=4.211)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "latin-1"])
@pytest.mark.parametrize("source", RUTILE)
def test_every_source_gives_the_same_rutile(tmp_path, source, encoding):
    (tmp_path / "a.cif").write_text(RUTILE[source], encoding, newline="\r\n")
    [rutile] = read_cif(tmp_path / "a.cif")
    assert (rutile.formula, rutile.space_group, len(rutile.xyz)) == ("TiO2", 136, 6)
    found = reflections_of(rutile, 3.0, None)
    assert found.hkl.tolist() == [[1, 1, 0], [1, 0, 1], [2, 0, 0], [1, 1, 1]]


def test_each_block_of_a_cif_is_a_phase(tmp_path):
    (tmp_path / "fit.cif").write_text(MGO + RUTILE["vesta"])
    assert load_library(tmp_path).names == ["fit_MgO", "fit_VESTA_phase_1"]


def test_duplicates_merge_and_polymorphs_do_not(tmp_path):
    for source, text in RUTILE.items():
        (tmp_path / f"{source}.CIF").write_text(text)
    (tmp_path / "mp-1.cif").write_text(RUTILE["cod"].replace("4.5937(3)", "4.65"))
    (tmp_path / "._cod.cif").write_bytes(b"\0\5\26\7")
    library = load_library(write_oxides(tmp_path, Ti=4.18))
    assert sorted(library.names) == ["TiO", "cod"]
    assert library.index("mp-1") == library.index("TiO2")
    assert library.skipped == ()


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("", "no atoms"),
        ("<html>Not found</html>", "line 1"),
        (MGO.replace("_cell_length_b 4.211\n", ""), "unit cell"),
        (MGO.replace("F m -3 m", "Q 7"), "space group"),
        (MGO.replace("F m -3 m", "F d -3 m"), "which origin"),
        (MGO.replace("Mg 0 0 0", "Qq 0 0 0"), "no element"),
        (MGO.replace("Mg 0 0 0", "Mg ? ? ?"), "no coordinates"),
        (MGO.replace("4.211", "90"), "beyond the limits"),
        (MGO + "".join(f"O 0.1 0.2 0.{i}7\n" for i in range(10, 60)), "5,000 atoms"),
    ],
)
def test_an_unusable_cif_is_named_with_the_reason(tmp_path, text, reason):
    (tmp_path / "bad.cif").write_text(text)
    library = load_library(write_oxides(tmp_path, Ca=4.81))
    assert library.names == ["CaO"]
    [sentence] = library.skipped
    assert "bad.cif" in sentence
    assert reason in sentence


@given(st.sampled_from(list(RUTILE.values())), st.randoms())
def test_damaged_cifs_raise_only_input_errors(tmp_path_factory, text, random):
    path = tmp_path_factory.mktemp("fuzz") / "a.cif"
    for _ in range(8):
        words = text.split(" ")
        junk = ["?", "0", "-1", "1e30", "nan", "'", "x,x,x", "loop_", "\n", "179.99", "'x/0'"]
        words[random.randrange(len(words))] = random.choice(junk) + random.choice(["", "\n"])
        path.write_text(" ".join(words))
        with contextlib.suppress(InputError):
            assert np.isfinite(reflections_of(read_cif(path)[0], 3.0, 1.54).area).all()


@pytest.mark.parametrize(
    ("amounts", "formula"),
    [
        ({"H": 2, "O": 2, "Mg": 1}, "Mg(OH)2"),
        ({"H": 2, "O": 2, "Li": 2}, "LiOH"),
        ({"C": 4, "H": 4, "Na": 4, "O": 12}, "NaHCO3"),
        ({"Li": 8, "Mn": 15.84, "O": 32}, "LiMn2O4"),
        ({"O": 4, "Li": 4}, "Li2O2"),
        ({"O": 14, "Y": 4, "Ti": 4}, "Y2Ti2O7"),
        ({"Ni": 2.16, "Fe": 1.84}, "Fe0.46Ni0.54"),
        ({"Al": 21.352, "O": 32}, "Al2O3"),
        ({"Li": 3, "Ni": 2.4, "Mn": 0.3, "Co": 0.3, "O": 6}, "LiMn0.1Co0.1Ni0.8O2"),
    ],
)
def test_formulae_are_plain(amounts, formula):
    assert plain_formula(amounts) == formula


def test_the_shipped_bundles_hold_the_public_cifs(shared):
    for name, classes in (("common-powders", 50), ("sr-li-al-o", 48)):
        shipped, fresh = load_library(name), load_library(shared / "structures" / name)
        assert len(shipped.classes) == classes
        assert shipped.names == fresh.names
        assert [c[0].formula for c in shipped.classes] == [c[0].formula for c in fresh.classes]
        assert shipped.manifest["credits"].keys() >= {*shipped.names}
