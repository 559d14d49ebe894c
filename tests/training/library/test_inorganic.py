"""The shipped `inorganic` library."""

import numpy as np
import pytest
from phasewatch.analysis.phases import load_library, reflections_of, sticks_of


@pytest.fixture(scope="module")
def inorganic():
    return load_library("inorganic")


def test_the_common_powders_keep_their_names_formulae_and_structures(inorganic):
    common = load_library("common-powders")
    assert inorganic.names[:50] == common.names
    assert np.flatnonzero(inorganic.common).tolist() == list(range(50))
    for phase, (old,) in enumerate(common.classes):
        new = inorganic.classes[phase][0]
        assert np.array_equal(new.cell, old.cell)
        before, after = (reflections_of(structure, 4, 1.54).area for structure in (old, new))
        assert after.sum() == pytest.approx(before.sum(), rel=2e-3)
        if common.formulas.count(old.formula) == 1:
            assert inorganic.index(old.formula) == phase
    assert inorganic.index("TiO2_anatase") == common.index("TiO2_anatase")


@pytest.mark.parametrize(
    ("mineral", "name", "cell"),
    [
        ("halite", "NaCl Fm-3m halite", [5.640] * 3),
        ("gold", "Au Fm-3m gold", [4.078] * 3),
        ("hematite", "Fe2O3 R-3c hematite", [5.036, 5.036, 13.749]),
        ("siderite", "FeCO3 R-3c siderite", [4.692, 4.692, 15.380]),
        ("dolomite", "CaMg(CO3)2 R-3 dolomite", [4.807, 4.807, 16.003]),
        ("diopside", "CaMgSi2O6 C2/c diopside", [9.746, 8.899, 5.251]),
        ("pyrophanite", "TiMnO3 R-3 pyrophanite", [5.139, 5.139, 14.285]),
    ],
)
def test_minerals_lead_with_their_end_members_in_a_room(inorganic, mineral, name, cell):
    phase = inorganic.index(name)
    assert inorganic.minerals[phase].lower() == mineral
    assert inorganic.classes[phase][0].cell[:3] == pytest.approx(cell, rel=0.004)


def test_names_are_distinct_and_gases_are_marked(inorganic):
    assert len({*inorganic.names}) == len(inorganic) > 4500
    gases = {inorganic.formulas[phase] for phase in np.flatnonzero(inorganic.volatile)}
    assert {"SO2", "CO2", "H2O", "Ar"} <= gases
    assert not inorganic.volatile[:50].any()


def test_the_sticks_are_those_that_the_code_gives_today(inorganic):
    for phase in range(0, len(inorganic), 97):
        fresh = sticks_of(inorganic.classes[phase][0])
        assert inorganic.sticks.area[phase].sum() == pytest.approx(fresh.area.sum(), rel=0.02)


def test_every_entry_has_its_article(inorganic):
    lines = (inorganic.folder / "references.tsv").read_text("utf-8").splitlines()[1:]
    cited = {f"AMCSD {line.split()[0]}" for line in lines}
    assert {v.source for variants in inorganic.classes[50::41] for v in variants} <= cited
