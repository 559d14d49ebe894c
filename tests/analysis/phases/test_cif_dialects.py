"""CIFs as databases, programs and people write them give the structure that they mean."""

import gemmi
import numpy as np
import pytest
from phasewatch.analysis import InputError
from phasewatch.analysis.phases import load_library, reflections_of
from phasewatch.analysis.phases.crystal import parse_structures

from tests.analysis.phases.cifs import OCCUPIED, RUTILE, cif, in_p1, operations, read, rutile

TYPED = "label type_symbol fract_x fract_y fract_z"
SALT = ("K1 0 0 0", "Br1 .5 .5 .5")
GENERAL = ("Fe .11 .23 .37", "O .42 .06 .08")
SPINEL = ("Mg .125 .125 .125", "Al .5 .5 .5", "O .263 .263 .263")


def summary(text):
    structure = read(text)
    return structure.formula, structure.space_group, len(structure.xyz), structure.doubts


@pytest.mark.parametrize("occupancy", [1, 0.4])
def test_atoms_that_are_listed_with_their_images_count_once(occupancy):
    rows = ["Ti 0 0 0 1", "Ti2 .5 .5 .5 1"]
    rows += [f"O {xyz} {occupancy}" for xyz in (".305 .305 0", ".695 .695 0", ".195 .805 .5")]
    structure = read(cif((4.594, 2.959), "P 42/m n m", *rows, columns=OCCUPIED))
    assert structure.sites.labels.tolist() == ["Ti", "O"]
    assert structure.mass == pytest.approx(2 * 47.867 + 4 * 15.999 * occupancy, rel=1e-4)


def test_two_valences_on_one_site_both_count():
    rows = ("Fe2+ 0 0 0 .5", "Fe3+ 0 0 0 .5", "O .5 .5 .5 1")
    assert read(cif((4.3,), "F m -3 m", *rows, columns=OCCUPIED)).formula == "FeO"


def test_two_elements_that_each_claim_a_whole_site_share_it():
    assert read(cif((3.57,), "F m -3 m", "Cu 0 0 0", "Ni 0 0 0")).occupancy.sum() == 4


@pytest.mark.parametrize("listed", [("x,y,z",), ("x,y,z", "-x,-y,-z"), ("x,y,z", "y,z,x")])
def test_operations_that_are_only_some_of_the_symbols_are_completed(listed):
    assert summary(cif((6.6,), "F m -3 m", *SALT) + operations(*listed)) == ("KBr", 225, 8, ())


@pytest.mark.parametrize("origin", [0, 0.125, 0.25])
def test_a_whole_cell_in_p1_is_not_filled_again_by_its_symbol(origin):
    silicon = read(cif((5.431,), "F d -3 m :1", "Si 0 0 0"))
    rows = ("Si {} {} {}".format(*xyz) for xyz in silicon.xyz + origin)
    assert summary(cif((5.431,), "F d -3 m", *rows) + operations("x,y,z")) == ("Si", 227, 8, ())


def test_a_primitive_cell_in_p1_may_carry_the_symbol_of_its_conventional_cell():
    text = cif((4.667,) * 3 + (60,) * 3, "F m -3 m", *SALT) + operations("x,y,z")
    assert summary(text) == ("KBr", 225, 2, ())


def test_the_formula_decides_between_operations_and_a_symbol_that_differ():
    wrong = [operation.triplet() for operation in gemmi.SpaceGroup("P 4/m m m").operations()]
    stated = rutile(chemical_formula_sum="O2 Ti", cell_formula_units_Z=2)
    assert summary(stated + operations(*wrong)) == ("TiO2", 136, 6, ())
    assert (
        "symmetry operations are not those of P42/mnm"
        in read(rutile() + operations(*wrong)).doubts[0]
    )


@pytest.mark.parametrize(
    ("symbol", "angles", "setting"),
    [
        ("P2_1/c", (90, 104, 90), "P 1 21/c 1"),
        ("P2(1)/n", (90, 104, 90), "P 1 21/n 1"),
        ("P 21/a", (90, 90, 104), "P 1 1 21/a"),
        ("P 21/b", (90, 90, 104), "P 1 1 21/b"),
        ("P 21/b", (104, 90, 90), "P 21/b 1 1"),
        ("P 21", (90, 90, 104), "P 1 1 21"),
        ("P 21/m", (90, 90, 90.4), "P 1 1 21/m"),
        ("P 21/n 21/m 21/a", (90, 90, 90), "P n m a"),
        ("PBNM", (90, 90, 90), "P b n m"),
        ("P n m a (62)", (90, 90, 90), "P n m a"),
        ("P m m n Z", (90, 90, 90), "P m m n:2"),
        ("P m m n S", (90, 90, 90), "P m m n:1"),
        ("Pmmn (origin choice 2)", (90, 90, 90), "P m m n:2"),
        ("19", (90, 90, 90), "P 21 21 21"),
    ],
)
def test_spellings_of_symbols(symbol, angles, setting):
    structure = read(cif((9, 10, 11, *angles), symbol, *GENERAL))
    assert structure.sites.symmetry == gemmi.SpaceGroup(setting).hall
    assert structure.doubts == ()


@pytest.mark.parametrize(
    ("symbol", "items"),
    [
        ("F d -3 m Z", {}),
        ("Fd3m:2", {}),
        ("F 41/d -3 2/m", {"space_group_IT_coordinate_system_code": 2}),
        ("", {"space_group_IT_number": 227, "space_group_IT_coordinate_system_code": 2}),
        ("F d -3 m", {"chemical_formula_sum": "Al2 Mg O4"}),
    ],
)
def test_the_origin_is_read_or_follows_from_the_formula(symbol, items):
    assert summary(cif((8.08,), symbol, *SPINEL, **items)) == ("MgAl2O4", 227, 56, ())


def test_a_cell_edited_to_a_lower_symmetry_has_that_one():
    structure = read(cif((6.6, 6.7), "F m -3 m", *SALT))
    assert (structure.space_group, len(structure.xyz), len(structure.rotations)) == (139, 8, 16)
    assert "shape of space group Fm-3m" in structure.doubts[0]


@pytest.mark.parametrize("half", ["1/2", "0.5", ".500", "+1/2"])
def test_spellings_of_operations(half):
    listed = operations("+X, +Y, +Z", f"{half}+x,{half}+y,{half}+z")
    assert summary(cif((6, 7, 8), "", *GENERAL) + listed)[2] == 4


def test_a_number_that_leaves_the_setting_open_says_which_was_taken():
    [doubt] = read(cif((9, 10, 11, 90, 104, 90), "", *GENERAL, space_group_IT_number=14)).doubts
    assert "P 1 21/c 1" in doubt


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (cif((9, 10, 11, 90, 90, 104), "P 21/c", *GENERAL), "shape of space group P21/c"),
        (cif((5.43,), "F d -3 m", "Si 0 0 0"), "which origin"),
        (cif((3.2,), "I m -3 m", "Ti/W 0 0 0"), "how its elements share"),
        (
            cif(
                (4.594, 2.959),
                "P 1",
                "Ti 0 0 0",
                "O .3 .3 0",
                chemical_formula_sum="Ti O2",
                cell_formula_units_Z=2,
            ),
            "its atoms make TiO, but its formula is TiO2 and its cell holds 0.8 formula units",
        ),
    ],
)
def test_what_cannot_be_known_is_refused(text, reason):
    with pytest.raises(InputError, match=reason):
        read(text)


@pytest.mark.parametrize(
    ("items", "doubt"),
    [
        ({"chemical_formula_sum": "Sn O2"}, "its atoms make TiO2, but its formula is SnO2"),
        (
            {"chemical_formula_sum": "Ti O2", "cell_formula_units_Z": 4},
            "2 formula units, but Z is 4",
        ),
        ({"exptl_crystal_density_diffrn": 7.0}, "4.25 g/cm³, but its density is 7"),
    ],
)
def test_a_file_that_contradicts_itself_once_is_used_and_named(tmp_path, items, doubt):
    (tmp_path / "edited.cif").write_text(rutile(**items))
    [note] = load_library(tmp_path).notes
    assert note.startswith("edited.cif is used")
    assert doubt in note


def test_pymatgens_formula_of_the_whole_cell_raises_no_doubt():
    assert read(rutile(chemical_formula_sum="Ti2 O4", cell_formula_units_Z=2)).doubts == ()


@pytest.mark.parametrize(
    ("label", "formula", "element"),
    [
        *[(label, "", "O") for label in ("Ow1", "OW", "OA", "WAT1", "Wat", "H2O", "O-H2", "OH")],
        ("NH4", "", "N"),
        ("CL1", "", "C"),
        ("CL1", "Cl K", "Cl"),
        ("Os1", "K O", "O"),
        ("Os1", "K Os", "Os"),
        ("W1", "H2 K O", "O"),
        ("W1", "K W", "W"),
        ("Ca1", "C K O", "Ca"),  # edited, but for the formula
        ("Ho1", "K O", "Ho"),
        ("HO1", "K O", "H"),
        ("D1", "", "H"),
        ("cl", "", "Cl"),
    ],
)
def test_labels_name_their_elements(label, formula, element):
    text = cif(
        (6.6,),
        "F m -3 m",
        "Rb1 0 0 0" if not formula else "K1 0 0 0",
        f"{label} .5 .5 .5",
        chemical_formula_sum=formula or "?",
    )
    assert read(text).sites.elements[1] == element


def test_labels_in_capitals_throughout_have_two_letters():
    assert read(cif((5.64,), "F m -3 m", "NA1 0 0 0", "CL1 .5 .5 .5")).formula == "NaCl"


@pytest.mark.parametrize("site", ["'0.25Mo + 0.75Nb'", "Mo0.25Nb0.75", "Mo/Nb"])
def test_mixed_sites(site):
    text = cif((3.2,), "I m -3 m", f"M1 {site} 0 0 0", columns=TYPED, chemical_formula_sum="Mo Nb3")
    sites = read(text).sites
    assert dict(zip(sites.elements, sites.occupancy, strict=True)) == {"Mo": 0.25, "Nb": 0.75}


def test_dummy_sites_and_unlocated_hydrogen_are_no_atoms():
    rows = ("K 0 0 0 d", "Br .5 .5 .5 d", "O .2 .2 .2 dum", "Cg -1 -1 -1 dum", "H1 ? ? ? .")
    text = cif((6.6,), "F m -3 m", *rows, columns="label fract_x fract_y fract_z calc_flag")
    assert summary(text) == ("KBr", 225, 8, ())


@pytest.mark.parametrize("kind", ["U", "B", "beta"])
def test_anisotropic_displacements_give_the_equivalent_b_in_an_oblique_cell(kind):
    cell = gemmi.UnitCell(5, 6, 7, 80, 110, 95)
    u = gemmi.SMat33d(0.02, 0.03, 0.04, 0.004, -0.008, 0.006)
    stars = np.array(cell.reciprocal().parameters[:3])
    factor = {"U": 1, "B": 8 * np.pi**2, "beta": 2 * np.pi**2 * np.outer(stars, stars)}[kind]
    tensor = np.array(u.as_mat33().tolist()) * factor
    pairs = [(i, j) for i in range(3) for j in range(i, 3)]
    loop = "loop_\n_atom_site_aniso_label\n"
    loop += "".join(f"_atom_site_aniso_{kind}_{i + 1}{j + 1}\n" for i, j in pairs)
    loop += "O " + " ".join(f"{tensor[pair]:.7f}" for pair in pairs)
    sites = read(cif(cell.parameters, "P -1", *GENERAL) + loop).sites
    assert sites.b == pytest.approx([0.4, 8 * np.pi**2 * cell.calculate_u_eq(u)], abs=0.051)


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda text: text.replace(
            "data_x", "data_x\n_chemical_name_structure_type α−PbO2"
        ).encode(),
        lambda text: (
            text.replace("_cell_", "_cell.").replace("_atom_site_", "_atom_site.").encode()
        ),
        lambda text: text.replace("'P 42/m n m'", "P 42/m n m").encode(),
        lambda text: text.replace("'P 42/m n m'", "‘P 42/m n m’").encode(),
        lambda text: text.replace("O1 .305 .305", "O1\u00a0−.305\t−.305").encode(),
        lambda text: text.replace("data_x\n", "").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.encode("utf-16"),
        lambda text: text.upper().encode(),
    ],
)
def test_text_as_editors_and_databases_save_it(rewrite):
    [structure] = parse_structures(rewrite(rutile()), "a.cif")
    assert (structure.formula, structure.space_group, len(structure.xyz)) == ("TiO2", 136, 6)


def test_rounded_thirds_are_thirds():
    structure = read(cif((3.21, 5.21), "P 63/m m c", "Mg .33 .67 .25"))
    assert structure.sites.xyz[0] == pytest.approx([1 / 3, 2 / 3, 0.25], abs=1e-6)


def test_a_measured_cell_in_p1_keeps_its_axes_and_labels():
    structure = read(RUTILE["materials-project"])
    assert (structure.symbol, structure.sites.labels.tolist()) == ("P42/mnm", ["Ti0", "O2"])


def test_a_computed_cell_in_p1_becomes_the_conventional_one():
    text = in_p1(read(rutile()), axes=((0, 0, 1), (1, 1, 1), (0, 1, 0)), origin=0.1234)
    structure = read(text, "TiO2_mp-2657.cif")
    assert (structure.computed, structure.source, structure.symbol) == (True, "mp-2657", "P42/mnm")
    assert structure.cell == pytest.approx([4.594, 4.594, 2.959, 90, 90, 90], abs=1e-4)
    ours, theirs = (reflections_of(s, 6, None).area for s in (structure, read(rutile())))
    assert ours == pytest.approx(theirs, rel=1e-3)


def test_the_conditions_come_from_their_items_or_the_title():
    tagged = read(rutile(diffrn_ambient_temperature=100, diffrn_ambient_pressure=2e6))
    titled = read(rutile(publ_section_title="From T = 20 C up. Sample: T = 500 C, P = 31 kbar"))
    assert (tagged.temperature, tagged.pressure) == pytest.approx((100, 2))
    assert (titled.temperature, titled.pressure) == pytest.approx((773.15, 3.1))


def test_spglib_prints_nothing(capfd):
    rng = np.random.default_rng(0)
    for _ in range(10):
        grid = np.indices((2, 2, 2)).reshape(3, -1).T / 2 + rng.normal(0, 0.008, (8, 3))
        rows = (f"{'Cs' if n % 2 else 'Cl'} {x} {y} {z}" for n, (x, y, z) in enumerate(grid))
        read(cif((6.0,), "P 1", *rows), "mp-1.cif")
    assert capfd.readouterr() == ("", "")
