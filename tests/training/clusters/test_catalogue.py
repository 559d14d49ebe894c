from dataclasses import replace

import gemmi
import numpy as np
import pytest
from phasewatch.analysis import InputError
from phasewatch.analysis.clusters import load_bundle, particles_of
from phasewatch.training.clusters import Selection, build_catalogue, cut_clusters, read_xyz
from scipy.spatial.distance import pdist

KEGGIN = load_bundle().cluster("icsd_031897_0_1.1rscale")
LINDQVIST = load_bundle().cluster("icsd_187250_1_1.1rscale")


def write_cif(path, cell, atoms, group="P 1"):
    """Atoms are (element, position in Å, occupancy)."""
    box = gemmi.UnitCell(*cell)
    names = ("length_a", "length_b", "length_c", "angle_alpha", "angle_beta", "angle_gamma")
    lines = ["data_x", *(f"_cell_{n} {v}" for n, v in zip(names, cell, strict=True))]
    lines += [f"_symmetry_space_group_name_H-M '{group}'", "loop_"]
    lines += [
        f"_atom_site_{n}"
        for n in ("label", "type_symbol", "fract_x", "fract_y", "fract_z", "occupancy")
    ]
    for n, (symbol, xyz, occupancy) in enumerate(atoms):
        x, y, z = np.array(box.fractionalize(gemmi.Position(*xyz)).tolist()) % 1
        lines.append(f"{symbol}{n} {symbol} {x:.6f} {y:.6f} {z:.6f} {occupancy}")
    path.write_text("\n".join(lines))
    return path


def placed(cluster, at):
    xyz = cluster.xyz - cluster.xyz.mean(axis=0) + at
    return [(symbol, position, 1) for symbol, position in zip(cluster.elements, xyz, strict=True)]


def test_a_cage_across_the_cell_walls_comes_out_whole_without_its_salt(tmp_path):
    atoms = placed(KEGGIN, [0, 0, 0])
    outermost = max((xyz for _, xyz, _ in atoms), key=np.linalg.norm)
    extras = [("K", outermost * 1.5, 1), ("O", [7, 7, 7], 1), ("W", atoms[5][1] + 0.4, 0.2)]
    (found,) = cut_clusters(
        write_cif(tmp_path / "salt.cif", (14, 15, 16, 90, 100, 95), atoms + extras)
    )
    assert found.formula == "W12PO40"
    assert np.sort(pdist(found.xyz)) == pytest.approx(np.sort(pdist(KEGGIN.xyz)), abs=1e-3)


def test_symmetry_copies_are_dropped_and_the_ratio_filters(tmp_path):
    sulphate = [("S", [5, 15, 5], 1), ("O", [6.5, 15, 5], 1)]
    cif = write_cif(
        tmp_path / "two.cif",
        (22, 22, 22, 90, 90, 90),
        placed(LINDQVIST, [5, 5, 5]) + sulphate,
        "P -1",
    )
    assert sorted(c.formula for c in cut_clusters(cif)) == ["SO", "SO", "W6O19", "W6O19"]
    catalogue = build_catalogue([cif])
    assert [c.formula for c in catalogue.clusters] == ["W6O19"]
    assert list(catalogue.duplicates.values()) == [catalogue.clusters[0].name]
    with pytest.raises(InputError, match="no isolated cluster"):
        build_catalogue([cif], Selection(oxygen_per_metal=(3.3, 4)))


def test_a_network_is_no_cluster_and_a_bad_file_costs_only_itself(tmp_path):
    atoms = [("W", [0, 0, 0], 1), *(("O", row, 1) for row in 1.9 * np.eye(3))]
    write_cif(tmp_path / "oxide.cif", (3.8, 3.8, 3.8, 90, 90, 90), atoms)
    (tmp_path / "broken.CIF").write_text("not a crystal")
    (tmp_path / "cage.xyz").write_text(KEGGIN.to_xyz())
    catalogue = build_catalogue([tmp_path])
    assert [c.name for c in catalogue.clusters] == ["cage"]
    assert [sentence.split()[0] for sentence in catalogue.skipped] == ["broken.CIF", "oxide.cif"]


def test_adding_drops_a_known_cluster_but_keeps_its_shape_in_another_metal(tmp_path):
    molybdate = replace(KEGGIN, elements=tuple(e.replace("W", "Mo") for e in KEGGIN.elements))
    (tmp_path / "again.xyz").write_text(KEGGIN.to_xyz())
    (tmp_path / f"{KEGGIN.name}.xyz").write_text(molybdate.to_xyz())
    catalogue = build_catalogue([tmp_path], existing=[KEGGIN])
    assert [c.formula for c in catalogue.clusters] == ["W12PO40", "Mo12PO40"]
    assert len({c.name for c in catalogue.clusters}) == 2
    assert catalogue.duplicates == {"again": KEGGIN.name}


@pytest.mark.parametrize(
    "text",
    [
        "2\n\nW 0 0 0\nO 1.7 0 0\n",
        "\ufeff 2\r\nÅ, from a paper\r\nw1\t0\t0\t0\t1.0\r\nO2- 17e-1 0 0 1.0\r\n\r\n",
        "2\nframe 1\n74 0 0 0\n8 1.7 0 0\n2\nframe 2\n74 0 0 0\n8 1.9 0 0\n",
    ],
)
def test_xyz_as_programs_write_it(tmp_path, text):
    (tmp_path / "a.xyz").write_bytes(text.encode())
    cluster = read_xyz(tmp_path / "a.xyz")
    assert (cluster.elements, cluster.xyz.tolist()) == (("W", "O"), [[0, 0, 0], [1.7, 0, 0]])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "not XYZ"),
        ("2\nW 0 0 0\nO 1.7 0 0\n", "1 of its 2 atoms"),
        ("2\n\nW 0 0 0\nQq 1.7 0 0\n", "Qq 1.7"),
        ("2\n\nW 0 0 0\nO 1,7 0 0\n", "O 1,7"),
        ("2\n\nW 0 0 0\nO nan 0 0\n", "in Å"),
        ("2\n\nW 0 0 0\nO 0.17 0 0\n", "in Å"),
        ("90000\n\n", "2 to 2,000"),
    ],
)
def test_bad_xyz_says_why(tmp_path, text, words):
    (tmp_path / "a.xyz").write_text(text)
    with pytest.raises(InputError, match=words):
        read_xyz(tmp_path / "a.xyz")


def test_a_larger_particle_is_no_duplicate_of_a_smaller(tmp_path):
    for particle in particles_of("Au"):
        if len(particle.xyz) in (100, 146) and "deca" in particle.name:
            (tmp_path / f"{particle.formula}.xyz").write_text(particle.to_xyz())
    assert [c.name for c in build_catalogue([tmp_path]).clusters] == ["Au100", "Au146"]
