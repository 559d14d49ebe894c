import gzip
import io
import json
import subprocess
import sys
import tarfile
import zipfile

import numpy as np
import pytest
from phasewatch.analysis import InputError
from phasewatch.analysis.phases import load_library, sticks_of
from phasewatch.analysis.phases.library._library import library_digest, library_stamp
from phasewatch.training.library import _build, _entries, build_library

from tests.analysis.phases.cifs import (
    OCCUPIED,
    ROCK_SALT,
    anatase,
    cif,
    in_p1,
    molybdenite,
    read,
    rutile,
    write_oxides,
)
from tests.analysis.phases.test_library import LISTS


@pytest.fixture
def build(tmp_path):
    """Name=text to a library."""

    def build(extend=None, **cifs):
        (source := tmp_path / "cifs").mkdir(exist_ok=True)
        for name, text in cifs.items():
            (source / f"{name.replace('_', '-')}.cif").write_text(text)
        build_library([source], tmp_path / "library", extend=extend, workers=1)
        return load_library(tmp_path / "library")

    return build


def salt(a, *rows, **items):
    return cif((a,), "F m -3 m", *rows, "O .5 .5 .5 1", columns=OCCUPIED, **items)


def test_a_series_and_a_calculation_are_one_phase_led_by_the_room(build):
    named = {"chemical_name_mineral": "Rutile"}
    library = build(
        hot=rutile(4.65, 3.0, diffrn_ambient_temperature=1300, **named),
        warm=rutile(4.6, 2.963, diffrn_ambient_temperature=450, **named),
        room=rutile(diffrn_ambient_temperature=296),
        pressed=rutile(4.45, 2.9, publ_section_title="Sample: P = 12 GPa"),
        mp_1=in_p1(read(rutile()), (0.05, 0.05, 0.01), axes=((0, 0, 1), (1, 0, 1), (0, 1, 0))),
        other=anatase(),
    )
    assert sorted(library.names) == ["TiO2 I41/amd", "TiO2 P42/mnm rutile"]
    phase = library.index("rutile")
    assert {library.index(name) for name in ("warm", "mp-1", "TiO2 P42/mnm")} == {phase}
    assert [variant.source for variant in library.classes[phase]] == ["room", "hot"]
    assert library.entries[phase].tolist() == [4, 1]
    assert (library.temperature[phase], library.computed[phase]) == (296, False)
    assert (
        "warm is an entry of TiO2 P42/mnm rutile, whose"
        in (library.folder / "merged.log").read_text()
    )
    with pytest.raises(InputError, match="say TiO2 P42/mnm rutile or TiO2 I41/amd"):
        library.index("TiO2")


def test_polymorphs_stay_apart_however_alike(build):
    ions = ("Ba 0 0 0", "Ti .5 .5 .5", "O .5 .5 0", "O .5 0 .5")
    library = build(
        cubic=cif((4.005,), "P m -3 m", *ions[:3]),
        tetragonal=cif((3.999, 4.018), "P 4 m m", *ions),
        mp_1=in_p1(read(molybdenite())),
        mp_2=in_p1(read(molybdenite(z=0.121))),  # the same cell and group, stacked otherwise
    )
    assert sorted(library.names) == [
        "BaTiO3 P4mm",
        "BaTiO3 Pm-3m",
        "MoS2 P63/mmc",
        "MoS2 P63/mmc (mp-2)",
    ]


def test_a_natural_mineral_is_offered_as_its_end_member(build):
    named = {"chemical_name_mineral": "Periclase"}
    library = build(
        a=salt(4.22, "Mg 0 0 0 .9", "Fe 0 0 0 .1", **named),
        b=salt(4.265, "Mg 0 0 0 .55", "Fe 0 0 0 .45", **named),
        c=salt(4.177, "Ni 0 0 0 1"),
    )
    assert [library.names[i] for i in library.offered(["Mg", "O"])] == ["MgO Fm-3m periclase"]
    assert [variant.source for variant in library.classes[library.index("MgO")]] == ["a", "b"]
    assert len(library) == 2


def test_hydrogen_joins_an_entry_only_where_its_charges_need_it(build):
    def layers(metal, *hydrogen):
        rows = (f"{metal} 0 0 0", "O .33333 .66667 .22", *hydrogen)
        return cif((3.26, 4.6), "P -3 m 1", *rows)

    hydrogen = "H .33333 .66667 .42"
    computed = {
        f"mp_{n}": in_p1(read(layers(m, hydrogen)), 0.02) for n, m in enumerate(["Fe", "Mn"])
    }
    library = build(iron=layers("Fe"), manganese=layers("Mn"), **computed)
    assert sorted(library.formulas) == ["Fe(OH)2", "Mn(OH)2", "MnO2"]
    assert library.classes[library.index("Fe(OH)2")][0].source == "iron"


def test_an_index_holds_what_its_structures_give(build):
    library = build(a=molybdenite(), b=cif((5.26,), "F m -3 m", "Ar 0 0 0"))
    assert library.formulas == ["Ar", "MoS2"]
    assert (library.volatile.tolist(), library.softness[1]) == ([True, False], 1)
    assert not library.common.any()
    assert library.classes[1] is library.classes[-1]
    for stored, fresh in zip(library.sticks, sticks_of(read(molybdenite())), strict=True):
        assert stored[1] == pytest.approx(fresh, abs=1e-3)


def test_an_extended_library_keeps_its_names_and_structures(build):
    base = load_library("common-powders")
    library = build("common-powders", x=rutile(4.64, 2.99), y=molybdenite())
    assert library.names == [*base.names, "MoS2 P63/mmc"]
    assert library.common.tolist() == [True] * 50 + [False]
    assert [v.cell[0] for v in library.classes[library.index("TiO2_rutile")]] == [4.59373, 4.64]


def test_a_cif_dropped_beside_an_index_joins_it(build):
    before = build(a=rutile(), mp_1=in_p1(read(molybdenite())))
    stamp = library_stamp(before.folder)
    write_oxides(before.folder, Ba=5.52)
    (before.folder / "mine.cif").write_text(molybdenite(3.15, 12.2))
    after = load_library(before.folder)
    assert after.names == [*before.names, "BaO"]
    assert after.index("mine") == after.index("MoS2")
    assert (after.common.tolist(), after.computed.any()) == ([False, True, True], False)
    assert after.offered(["Ba", "O"]).tolist() == [2]
    assert np.array_equal(after.sticks.q[:2], before.sticks.q)
    assert library_stamp(after.folder) != stamp
    assert library_digest(after) != library_digest(before)


def test_archives_are_read_and_what_is_unreadable_is_listed(tmp_path):
    def oxide(metal, a):
        return ROCK_SALT.format(metal=metal, a=a).encode()

    source = write_oxides(tmp_path / "source", Mg=4.21)
    (source / "sub").mkdir()
    (source / "sub" / "CaO.CIF.gz").write_bytes(gzip.compress(oxide("Ca", 4.81)))
    (source / "rutile.card").write_text(LISTS["rutile.card"])
    (source / "cut.zip").write_bytes(b"PK\3\4 cut short")
    with zipfile.ZipFile(source / "a.zip", "w") as archive:
        archive.writestr("cod/SrO.cif", oxide("Sr", 5.16))
        archive.writestr("cod/empty.cif", "")
        archive.writestr("__MACOSX/cod/._SrO.cif", "\0")
    with tarfile.open(tmp_path / "b.tar.xz", "w:xz") as archive:
        member = tarfile.TarInfo("../BaO.cif")
        member.size = len(data := oxide("Ba", 5.52))
        archive.addfile(member, io.BytesIO(data))
    stages = {}
    built = build_library(
        [source, tmp_path / "b.tar.xz"],
        tmp_path / "out",
        workers=1,
        progress=lambda stage, done, total: stages.update({stage: done / total}),
    )
    library = load_library(built.folder)
    assert sorted(library.formulas) == ["BaO", "CaO", "MgO", "SrO", "TiO2"]
    assert not library.classes[library.index("TiO2")][0].weighable
    empty, cut = (built.folder / "unreadable.log").read_text().splitlines()
    assert empty.startswith("cod/empty.cif cannot be used (it lists no atoms")
    assert "cut.zip cannot be read (the archive is damaged" in cut
    assert stages == {"Reading CIFs": 1, "Merging duplicates": 1, "Choosing variants": 1}


def test_a_stopped_build_resumes_and_an_open_library_survives_the_next(build, monkeypatch):
    read_files, parse = [], _entries.crystal.parse_structures

    def parse_and_stop(data, name):
        read_files.append(name)
        if len(read_files) == 3:
            raise KeyboardInterrupt
        return parse(data, name)

    monkeypatch.setattr(_entries, "_BATCH", 1)
    monkeypatch.setattr(_entries.crystal, "parse_structures", parse_and_stop)
    with pytest.raises(KeyboardInterrupt):
        build(a=rutile(), b=anatase(), c=molybdenite())
    first = build()
    assert (len(first), len(read_files)) == (3, 4)
    second = build(a=salt(4.21, "Mg 0 0 0 1"))
    assert (len(read_files), len([*(second.folder / ".entries").iterdir()])) == (5, 3)
    assert "MgO" in second.formulas
    assert sorted(variants[0].symbol for variants in first.classes) == [
        "I41/amd",
        "P42/mnm",
        "P63/mmc",
    ]


def test_bad_requests_are_refused_before_anything_is_written(tmp_path, monkeypatch):
    cifs = write_oxides(tmp_path / "cifs", Mg=4.21, Ca=4.81)
    (tmp_path / "empty").mkdir()
    for source, output, message in [
        ("nowhere", "out", "no folder"),
        ("empty", "out", "no CIF in"),
        ("cifs", "cifs", "structures of its own"),
    ]:
        with pytest.raises(InputError, match=message):
            build_library([tmp_path / source], tmp_path / output)
    assert not (tmp_path / "out").exists()
    built = build_library([cifs], tmp_path / "out", workers=1)
    with pytest.raises(InputError, match="the library to extend"):
        build_library([cifs], built.folder, extend=built.folder)
    monkeypatch.setattr(_build, "MAX_ENTRIES", 1)
    with pytest.raises(InputError, match="more than 1 CIFs"):
        build_library([cifs], built.folder)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) - 100],
        lambda data: b"version https://git-lfs.github.com/spec/v1",
        lambda data: data.replace(b'format_version\\": 1', b'format_version\\": 2'),
    ],
)
def test_a_damaged_or_newer_index_is_refused(build, tmp_path, damage):
    data = (build(a=rutile()).folder / "library.safetensors").read_bytes()
    (tmp_path / "copy").mkdir()
    (tmp_path / "copy" / "library.safetensors").write_bytes(damage(data))
    with pytest.raises(InputError, match="no library of format 1"):
        load_library(tmp_path / "copy")


def test_opening_an_index_imports_nothing_heavy(build):
    script = (
        "import sys; from phasewatch.analysis.phases import load_library;"
        "library = load_library(sys.argv[1]); library.offered(['O']), library.sticks;"
        "library.index('TiO2'); print({'numba', 'spglib', 'torch', 'scipy'} & {*sys.modules})"
    )
    command = [sys.executable, "-c", script, build(a=rutile()).folder]
    assert subprocess.run(command, capture_output=True, text=True).stdout == "set()\n"


@pytest.mark.slow
def test_the_command_on_several_processes(tmp_path):
    from tests.workflows.processes import command

    with zipfile.ZipFile(tmp_path / "many.zip", "w") as archive:
        for n in range(900):
            archive.writestr(
                f"{n}.cif", ROCK_SALT.format(metal=["Mg", "Ca", "Qq"][n % 3], a=4.2 + n / 1e5)
            )
    words = [
        "library",
        "build",
        tmp_path / "many.zip",
        "-o",
        tmp_path / "out",
        "--workers",
        2,
        "--json",
    ]
    with command(*map(str, words)) as process:
        out, errors = process.communicate(timeout=600)
    summary = json.loads(out)
    assert (summary["phases"], summary["entries"], summary["unreadable"]) == (2, 600, 300)
    assert "295 more are in" in errors
