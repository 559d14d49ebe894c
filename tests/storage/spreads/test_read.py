"""Spreads as people save them give what the clean one gives."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from phasewatch.analysis import InputError
from phasewatch.storage.spreads import parse_columns, read_points, read_spread, with_property

X = np.linspace(30, 50, 41)
INTENSITY = np.random.default_rng(0).gamma(2, 50, (12, 41)).round(2)
COMPOSITION = np.random.default_rng(1).dirichlet([3, 3, 3], 12)
XY = np.c_[[0, 1, 2, 3, 3, 2, 1, 0, 0, 1, 2, 3], np.arange(12) // 4] * 1.5
POINTS = pd.DataFrame(np.c_[XY, COMPOSITION], columns=["x", "y", "Fe", "Ga", "Pd"])
NAMES = [f"wafer é_{n}.xy" for n in range(1, 13)]


def assert_clean(spread):
    np.testing.assert_allclose(spread.x, X)
    np.testing.assert_allclose(spread.intensity, INTENSITY, rtol=1e-6)
    assert_points(spread.points)


def assert_points(points):
    np.testing.assert_allclose(points.composition, COMPOSITION, atol=1e-6)
    np.testing.assert_allclose(points.xy, XY)
    assert points.elements == ("Fe", "Ga", "Pd")


@pytest.fixture
def table(tmp_path):
    POINTS.to_csv(tmp_path / "points.csv", index=False)
    return tmp_path / "points.csv"


@pytest.fixture
def folder(tmp_path, table):
    for name, row in zip(NAMES, INTENSITY, strict=True):
        np.savetxt(tmp_path / name, np.c_[X, row], header="wavelength = 1.5406\n2theta intensity")
    return tmp_path


PERCENT = POINTS * [1, 1, 100, 100, 100]
UNITS = ["X (mm)", "Y (mm)", "Fe (at.%)", "Ga (at.%)", "Pd (at.%)"]
BY_WEIGHT = POINTS * [1, 1, 55.845, 69.723, 106.42]
POINT_TABLES = {
    "german": "\ufeff" + POINTS.to_csv(sep=";", decimal=",", index=False, lineterminator="\r\n"),
    "quoted commas": POINTS.to_csv(decimal=",", index=False),
    "title and blanks": "Wafer 7, Fe Ga Pd\n\n" + POINTS.to_csv().replace("\n", "\n,,,,,\n"),
    "percent": PERCENT.to_csv(sep="\t", header=UNITS, index=False),
    "spaces": "# " + PERCENT.set_axis(UNITS, axis=1).to_string(index=False, float_format="%.8f"),
    "row of units": PERCENT.to_csv(index=False).replace("\n", "\nmm,mm,%,%,%\n", 1),
    "notes": POINTS.assign(No=range(12), notes="ok, shiny").to_csv(index=False) + "end of list\n",
    "prefixes": POINTS.to_csv(header=["stage_x", "stage_y", "x_Fe", "x_Ga", "x_Pd"], index=False),
    "capitals": POINTS.rename(columns=str.upper).to_csv(index=False),
    "weight": BY_WEIGHT.to_csv(header=["x", "y", "Fe wt%", "Ga wt%", "Pd wt%"], index=False),
}


@pytest.mark.parametrize("form", POINT_TABLES)
def test_tables_of_points(tmp_path, form):
    (tmp_path / "p.csv").write_bytes(POINT_TABLES[form].encode())
    assert_points(read_points(tmp_path / "p.csv"))


@pytest.mark.parametrize(
    ("text", "elements", "first"),
    [
        ("Y,Ba,Cu\n1,2,3\n1,1,2\n", ("Y", "Ba", "Cu"), [1 / 6, 1 / 3, 1 / 2]),
        ("Fe,Ga\n10,20\n50,40\n", ("Fe", "Ga", "rest"), [0.1, 0.2, 0.7]),
        ("0.2 0.8\n0.5 0.5\n", ("#1", "#2"), [0.2, 0.8]),
        ("BiFeO3,SmFeO3\n90%,10%\n80%,20%\n", ("BiFeO3", "SmFeO3"), [0.9, 0.1]),
    ],
)
def test_compositions_without_positions(tmp_path, text, elements, first):
    (tmp_path / "p.csv").write_text(text)
    points = read_points(tmp_path / "p.csv")
    assert (points.elements, points.xy) == (elements, None)
    np.testing.assert_allclose(points.composition[0], first)


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("x,y,Fe\n0,0,0.5\n1,0,oops\n2,0,0.1\n", "line 3 has 'oops' for Fe"),
        ("x,y\n#REF!,0\n1,0\n2,0\n", "line 2 has '#REF!' for x"),
        ("3 4 9\n1 2 7\n", "not named"),
        ("Fe,Ga,Pd\n1,2,3\n0,0,0\n", "point 1"),
    ],
)
def test_a_bad_table_of_points_is_explained(tmp_path, text, says):
    (tmp_path / "p.csv").write_text(text)
    with pytest.raises(InputError, match=says):
        read_points(tmp_path / "p.csv")


@given(st.lists(st.sampled_from([*'xy,;\t\n\n "#%01.', "Fe", "Ga", "total", "1,1\n"]), max_size=40))
def test_any_text_is_read_or_refused(tmp_path_factory, pieces):
    path = tmp_path_factory.mktemp("fuzz") / "p.csv"
    path.write_text("x,y\n" + "".join(pieces))
    try:
        assert np.isfinite(read_points(path).coordinates()).all()
    except InputError as error:
        assert str(path) in str(error)


BY_ROWS = pd.DataFrame(INTENSITY, columns=X)
PATTERN_TABLES = {
    "rows": BY_ROWS.to_csv(index=False),
    "descending": BY_ROWS.iloc[:, ::-1].to_csv(index=False, sep="\t"),
    "numbered rows": BY_ROWS.to_csv(),
    "titled rows": BY_ROWS.to_csv(index_label="point"),
    "columns": BY_ROWS.T.to_csv(header=False, sep=";", decimal=","),
    "numbered columns": BY_ROWS.T.to_csv(),
    "titled columns": BY_ROWS.T.to_csv(index_label="2theta"),
}


@pytest.mark.parametrize("form", PATTERN_TABLES)
def test_tables_of_patterns_in_either_order_or_as_a_folder(tmp_path, table, form):
    patterns = tmp_path / "xrd.txt"
    patterns.write_text(PATTERN_TABLES[form])
    for arguments in [(patterns, table), (table, patterns), (tmp_path,)]:
        assert_clean(spread := read_spread(*arguments))
    assert spread.unit == ("2th_deg" if form == "titled columns" else None)


def test_the_axis_is_never_guessed_and_counts_must_agree(tmp_path, table):
    (tmp_path / "xrd.txt").write_text(PATTERN_TABLES["rows"])
    with pytest.raises(InputError, match="--unit"):
        _ = read_spread(tmp_path).q
    assert read_spread(tmp_path, unit="2th_deg", wavelength="Cu").q[0] == pytest.approx(
        2.1111, 1e-4
    )
    POINTS[:-1].to_csv(table, index=False)
    with pytest.raises(InputError, match="11 points"):
        read_spread(tmp_path)


def test_a_folder_is_matched_in_natural_order_by_name_or_by_number(folder, table):
    assert_clean(read_spread(folder))
    for column in [{"file": NAMES}, {"Point": range(1, 13)}]:
        POINTS.assign(**column)[::-1].to_csv(table, index=False)
        assert_clean(read_spread(folder).take(np.arange(12)[::-1]))


def test_a_bad_file_in_a_folder_is_refused_or_skipped(folder):
    (folder / NAMES[4]).write_text("damaged")
    with pytest.raises(InputError, match=NAMES[4]):
        read_spread(folder)
    errors = []
    missing = np.isnan(read_spread(folder, skip=errors.append).intensity).all(axis=1)
    assert (list(np.flatnonzero(missing)), len(errors)) == ([4], 1)


def test_an_npz_is_read_and_never_unpickled(tmp_path):
    path = tmp_path / "s.npz"
    arrays = {"x": X, "intensity": INTENSITY, "composition": 100 * COMPOSITION, "xy": XY}
    np.savez(path, **arrays, elements=["Fe", "Ga", "Pd"], x_unit="q_inv_nm")
    assert_clean(read_spread(path))
    assert read_spread(path).q[0] == 3
    np.savez(path, **arrays, elements=np.array(["Fe", "Ga", None]))
    with pytest.raises(InputError, match="cannot be read"):
        read_spread(path)
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(InputError, match="cannot be read"):
        read_spread(path)


def test_the_published_tables_are_the_npz(shared):
    text = read_spread(shared / "spreads/fe-ga-pd-as-published").within(37, 48)
    arrays = read_spread(shared / "spreads/fe-ga-pd.npz").within(37 - 1e-9, 48 + 1e-9)
    assert text.points.elements == arrays.points.elements
    np.testing.assert_allclose(text.points.composition, arrays.points.composition, atol=1e-3)
    np.testing.assert_allclose(text.intensity, arrays.intensity, rtol=1e-3, atol=1e-3)


def test_an_npz_with_any_byte_of_its_index_wrong_is_read_or_refused(tmp_path):
    path = tmp_path / "a.npz"
    np.savez_compressed(path, x=np.arange(1, 9), intensity=np.ones((2, 8)), xy=np.eye(2))
    whole, refused = path.read_bytes(), 0
    for at in range(len(whole) - 200, len(whole)):
        path.write_bytes(whole[:at] + b"\x7d" + whole[at + 1 :])
        try:
            assert read_spread(path).intensity.sum() == 16
        except InputError:
            refused += 1
    assert 50 < refused < 200


@pytest.mark.parametrize("motors", [("plate_x", "plate_y"), ("ss_stg2_x", "ss_stg2_y")])
def test_counters_are_no_elements_but_properties(tmp_path, folder, motors):
    counters = {"CH6": 0.2, "I0": 4e6, "V1": 3.0, "HV": 900.0, "P": np.arange(12.0), "Seconds": 30}
    table = POINTS.rename(columns=dict(zip("xy", motors, strict=True))).assign(**counters)
    table.to_csv(folder / "points.csv", index=False)
    spread = read_spread(folder, unit="2th_deg")
    assert_clean(spread)
    assert set(spread.properties) == set(counters)


def test_the_user_names_the_columns_and_files_go_by_scan_number(folder):
    names = {"x": "m1", "y": "m2", "Fe": "iron", "Ga": "gallium"}
    table = POINTS.rename(columns=names).assign(run=np.arange(1.0, 13), Co=0.001)[::-1]
    table.to_csv(folder / "points.csv", index=False)
    (folder / NAMES[4]).unlink()
    columns = parse_columns("x=m1, y=m2,Fe=iron,Ga=gallium,Pd,scan=run")
    spread = read_spread(folder, columns=columns, unit="2th_deg", skip=lambda error: None)
    spread = spread.take(np.arange(12)[::-1])
    assert_points(spread.points)
    np.testing.assert_allclose(np.delete(spread.intensity, 4, 0), np.delete(INTENSITY, 4, 0), 1e-6)
    assert "scan 5" in spread.failures[4]
    for text, says in [("x=m1", "name both"), ("Fe=steel", "steel"), ("z=m1", "'z'")]:
        with pytest.raises(InputError, match=says):
            read_points(folder / "points.csv", parse_columns(text))


def test_a_property_comes_from_a_column_of_a_file(folder, tmp_path_factory):
    spread, path = read_spread(folder, unit="2th_deg"), tmp_path_factory.mktemp("b") / "values.txt"
    np.savetxt(path, XY, delimiter=",")
    np.testing.assert_allclose(with_property(spread, f"{path}:2").properties[f"{path}:2"], XY[:, 1])
    with pytest.raises(InputError, match="has 2 columns; choose one"):
        with_property(spread, str(path))
    with pytest.raises(InputError, match="a row a point"):
        with_property(spread.take(np.arange(5)), f"{path}:1")
