"""Reflections, bonding, end members, likeness, and structures written out again."""

import gemmi
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from phasewatch.analysis import InputError
from phasewatch.analysis._form_factors import form_factor
from phasewatch.analysis.phases import crystal, load_library, partial_sums, refined_cif, sticks_of
from phasewatch.analysis.phases.library import pack, soft_dyad, unpack

from tests.analysis.phases.cifs import OCCUPIED, anatase, cif, in_p1, molybdenite, read, rutile

CELLS = {2: (80, 100, 95), 15: (90, 104, 90), 75: (90, 90, 90)}


def random_cif(number, rng):
    group = gemmi.find_spacegroup_by_number(number)
    lengths = (9, 10, 11) if number < 75 else (10, 10, 12) if number < 195 else (14, 14, 14)
    angles = (
        (90, 90, 120)
        if 142 < number < 195
        else next((a for n, a in CELLS.items() if number <= n), (90,) * 3)
    )
    rows = [
        f"{e} {' '.join(map(str, (xyz + 0.02 * rng.random(3)).round(4)))} 0.04 {u}"
        for e, xyz, u in (("Zr", (0.06, 0.19, 0.41), 0.0076), ("O", (0.29, 0.09, 0.18), 0.019))
    ]
    return cif((*lengths, *angles), group.xhm(), *rows, columns=OCCUPIED + " U_iso_or_equiv")


@given(st.integers(1, 230))
def test_reflections_agree_with_gemmis_structure_factors(number):
    text = random_cif(number, np.random.default_rng(number))
    structure, small = (
        read(text),
        gemmi.make_small_structure_from_block(gemmi.cif.read_string(text)[0]),
    )
    calculator = gemmi.StructureFactorCalculatorX(small.cell)
    every = gemmi.make_miller_array(small.cell, gemmi.SpaceGroup("P 1"), 2 * np.pi / 2.2)
    q = 2 * np.pi / small.cell.calculate_d_array(every)
    f2 = [
        abs(calculator.calculate_sf_from_small_structure(small, hkl)) ** 2 for hkl in every.tolist()
    ]
    theirs = 2 * np.array(f2) / (q**2 * structure.mass * structure.volume)
    found = crystal.reflections_of(structure, 2.2, None)
    edges = np.linspace(0, 2.21, 38)
    expected = np.histogram(q, edges, weights=theirs)[0]
    assert np.histogram(found.q, edges, weights=found.area)[0] == pytest.approx(
        expected, rel=0.01, abs=0.003 * expected.max()
    )


def test_partial_sums_are_the_geometric_structure_factors():
    structure = read(anatase())
    hkl, _, symbols, sums = partial_sums(structure, 12)
    for symbol, found in zip(symbols, sums, strict=True):
        waves = np.exp(2j * np.pi * hkl @ structure.xyz[structure.elements == symbol].T)
        assert found == pytest.approx(waves.sum(axis=1), abs=1e-3)


@pytest.mark.parametrize("symbol", ["Li", "O", "Fe", "Pb"])
def test_form_factors_agree_with_the_international_tables(symbol):
    q = np.linspace(0, 20, 9)
    tabled = [gemmi.Element(symbol).it92.calculate_sf((value / (4 * np.pi)) ** 2) for value in q]
    assert form_factor(symbol, q) == pytest.approx(tabled, rel=0.01, abs=0.005)


def test_ions_have_form_factors_and_other_words_do_not():
    assert form_factor("Na+", np.zeros(1)) == pytest.approx(10, abs=0.01)
    with pytest.raises(InputError, match="no xray form factor"):
        form_factor("Qq", np.zeros(1))


@given(st.integers(1, 230))
def test_a_structure_survives_packing_records_and_a_refined_cif(number):
    structure = read(random_cif(number, np.random.default_rng(number)))
    expected = crystal.reflections_of(structure, 2, 1.54).area
    for again in (
        unpack(pack(structure), "a", structure.formula, ""),
        crystal.Structure.from_record(structure.to_record()),
        read(refined_cif(structure, structure.cell)),
    ):
        assert (again.symbol, again.sites.labels.tolist()) == (structure.symbol, ["Zr", "O"])
        assert crystal.reflections_of(again, 2, 1.54).area == pytest.approx(
            expected, rel=0.01, abs=1e-4 * expected.max()
        )


def test_a_refined_cif_has_the_new_cell_its_uncertainties_and_the_files_labels():
    structure = read(rutile().replace("O1", '"O(1\')"'), "my rutile (é).cif")
    sigmas = [0.00012, 0.00012, 0.0034, 0, 0, 0]
    text = refined_cif(structure, [4.60123, 4.60123, 2.9712, 90, 90, 90], sigmas, temperature=773)
    block = gemmi.cif.read_string(text).sole_block()
    values = [block.find_value(f"_cell_{tag}") for tag in ("length_a", "length_c", "angle_beta")]
    assert values == ["4.60123(12)", "2.971(3)", "90"]
    small = gemmi.make_small_structure_from_block(block)
    assert [site.label for site in small.sites] == ["Ti1", "O(1')"]
    assert (small.spacegroup.number, read(text).temperature) == (136, 773)


def test_a_bundles_whole_cell_is_written_as_an_asymmetric_unit():
    library = load_library("common-powders")
    corundum = library.classes[library.index("Al2O3")][0]
    again = read(refined_cif(corundum, corundum.cell))
    assert (again.symbol, again.sites.labels.tolist(), len(again.xyz)) == (
        "R-3c",
        ["Al1", "O1"],
        30,
    )


def test_dyads_say_how_each_line_moves_under_strain():
    before, after = (
        sticks_of(read(molybdenite())),
        crystal.reflections_of(read(molybdenite(c=12.29 * 1.001)), 7.1, None),
    )
    moved = before.q * (1 - 0.001 * before.dyads.astype(float) @ soft_dyad(read(molybdenite())))
    assert abs(moved[:, None] - after.q).min(axis=1).max() < 2e-5
    assert before.area[0] == 1
    assert (np.diff(before.area) <= 0).all()


def test_lines_that_no_strain_parts_are_one_stick():
    sticks = sticks_of(read(cif((9.0,), "P m -3 m", "Cs 0 0 0")))
    assert len(np.unique(sticks.q.round(4))) == 24  # though 300 and 221 coincide


@pytest.mark.parametrize(
    ("text", "softness", "direction"),
    [
        (molybdenite(), 1, (0, 0, 1)),
        (cif((12, 3.3, 3.3), "P m m m", "Pb 0 0 0", "O 0 .5 .5"), 1, (1, 0, 0)),
        (cif((8, 9, 3.6), "P m m m", "Cr 0 0 0", "O 0 0 .5"), 1, (0, 0, 1)),  # chains
        (rutile(), 0, (0, 0, 1)),
        (cif((5.64,), "F m -3 m", "Na 0 0 0", "Cl .5 .5 .5"), 0, None),
    ],
)
def test_layers_and_chains_are_soft_and_frameworks_are_not(text, softness, direction):
    structure = read(text)
    assert structure.softness == softness
    assert direction is None or abs(structure.soft_direction @ direction) == pytest.approx(1)


@pytest.mark.parametrize(
    ("text", "volatile"),
    [
        (cif((5.62,), "P a -3", "C 0 0 0", "O .118 .118 .118"), True),
        (cif((5.26,), "F m -3 m", "Ar 0 0 0"), True),
        (cif((5.41,), "I -4 3 m", "Si 0 0 0", "F .165 .165 .165"), True),
        (cif((7.16,), "F d -3 m :1", "Si 0 0 0", "O .125 .125 .125"), False),
        (cif((3.87,), "P m -3 m", "N 0 0 0", "Cl .5 .5 .5"), False),  # sal ammoniac
        (cif((3.567,), "F d -3 m :1", "C 0 0 0"), False),
    ],
)
def test_gases_are_volatile(text, volatile):
    assert crystal.is_volatile(read(text)) == volatile


def spinel(tetrahedral, octahedral, **items):
    rows = [f"{e} .125 .125 .125 {share}" for e, share in tetrahedral.items()]
    rows += [f"{e} .5 .5 .5 {share}" for e, share in octahedral.items()]
    return cif((8.3,), "F d -3 m :2", *rows, "O .26 .26 .26 1", columns=OCCUPIED, **items)


@pytest.mark.parametrize(
    ("tetrahedral", "octahedral", "mineral", "formula"),
    [
        ({"Mg": 0.8, "Fe": 0.18}, {"Al": 0.9, "Cr": 0.1}, "Spinel", "MgAl2O4"),
        ({"Mg": 0.4, "Fe": 0.6}, {"Mg": 0.3, "Fe": 0.7}, "Magnesioferrite", "MgFe2O4"),
        ({"Li": 1}, {"Mn": 0.75, "Ni": 0.25}, "?", "Li2Mn3NiO8"),
        ({"Li": 0.98}, {"Mn": 0.98, "Al": 0.02}, "?", "LiMn2O4"),
    ],
)
def test_end_members(tetrahedral, octahedral, mineral, formula):
    structure = read(spinel(tetrahedral, octahedral, chemical_name_mineral=mineral))
    assert crystal.end_member(structure).formula == formula


@pytest.mark.parametrize(
    ("rows", "formula"),
    [
        (("Cu 0 0 0 .86", "As 0 0 0 .14"), "Cu0.86As0.14"),
        (("S 0 0 0 1", "Cu .25 .25 .25 .625", "Fe .25 .25 .25 .125"), "FeCu5S4"),
    ],
)
def test_a_minor_element_stays_in_an_alloy_and_in_whole_ratios(rows, formula):
    text = cif((5.5,), "F m -3 m", *rows, columns=OCCUPIED, chemical_name_mineral="Any")
    assert crystal.end_member(read(text)).formula == formula


@pytest.mark.parametrize(("label", "mineral"), [("O-H", "?"), ("O", "Portlandite")])
def test_unlocated_hydrogen_comes_from_labels_or_charges(label, mineral):
    rows = ("Ca 0 0 0", f"{label} .33333 .66667 .234")
    structure = read(cif((3.59, 4.91), "P -3 m 1", *rows, chemical_name_mineral=mineral))
    assert crystal.end_member(structure).formula == "Ca(OH)2"


@given(st.integers(3, 142), st.floats(-0.04, 0.04))
def test_a_structure_is_like_itself_on_any_axes_and_unlike_another(number, strain):
    rng = np.random.default_rng(number)
    text = random_cif(number, rng).replace(" 0.04 ", " 1 ")
    first, other = read(text), read(text.replace("Zr 0.0", "Zr 0.1"))
    moved = read(in_p1(first, strain, axes=((0, 1, 0), (1, 1, 0), (0, 1, -1)), origin=0.21))
    found = crystal.compare(crystal.Lattice(first), crystal.Lattice(moved))
    assert found.is_one_structure()
    assert found.strains == pytest.approx([np.log1p(strain)] * 3, abs=0.02)
    unlike = crystal.compare(crystal.Lattice(first), crystal.Lattice(other))
    assert unlike.cosine < found.cosine


@pytest.mark.parametrize(
    ("text", "amounts"),
    [
        ("Ca (Mg.5 Fe.5) (C O3)2", {"Ca": 1, "Mg": 0.5, "Fe": 0.5, "C": 2, "O": 6}),
        ("D2 O1", {"H": 2, "O": 1}),
        ("Fe 3+", {"Fe": 1}),
        *[(text, {}) for text in ("", "rutile", "Qq2", "(Ti O2", "Ti1.2.3")],
    ],
)
def test_formulae_are_parsed(text, amounts):
    assert crystal.parse_formula(text) == amounts


@pytest.mark.parametrize(
    "written",
    [
        *("CaSO4·2H2O", "CaMg(CO3)2", "Ca5(PO4)3F", "Cu2CO3(OH)2", "AlO(OH)", "MgCl2·6H2O"),
        *("NaClO3", "Mg(OH)2", "LiOH", "LiOH·H2O", "Na6(CO3)(SO4)2", "Sr(NO3)2"),
    ],
)
def test_salts_are_written_with_their_anions(written):
    salt, _, water = written.partition("·")
    amounts = crystal.parse_formula(salt + (water and f"(H2O){water[:-3]}"))
    assert crystal.salt_formula(crystal.plain_formula(amounts)) == written


@pytest.mark.parametrize("formula", ["NaHCO3", "CaH2C2O5", "MgH12SO9", "Mg2P2O7", "YOCl", "TiO2"])
def test_other_formulae_stay_plain(formula):
    assert crystal.salt_formula(formula) == formula
