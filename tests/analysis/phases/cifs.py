"""Small CIFs, written as the databases and programs write them."""

import numpy as np
from phasewatch.analysis.phases.crystal import cell_of, parse_structures

ROCK_SALT = """data_{metal}O
_cell_length_a {a}
_cell_length_b {a}
_cell_length_c {a}
_cell_angle_alpha 90
_cell_angle_beta 90
_cell_angle_gamma 90
_symmetry_space_group_name_H-M 'F m -3 m'
loop_
_atom_site_label
_atom_site_fract_x
_atom_site_fract_y
_atom_site_fract_z
{metal} 0 0 0
O 0.5 0.5 0.5
"""

_CELL = """_cell_length_a 4.5937(3)
_cell_length_b 4.5937(3)
_cell_length_c 2.9581(2)
_cell_angle_alpha 90.
_cell_angle_beta 90.
_cell_angle_gamma 90.
"""
_PROPER = ("x,y,z", "-x,-y,z", "y,x,-z", "-y,-x,-z", "1/2-y,1/2+x,1/2+z", "1/2+y,1/2-x,1/2+z")
_OPERATIONS = (
    *_PROPER,
    *("1/2-x,1/2+y,1/2-z", "1/2+x,1/2-y,1/2-z", "-x,-y,-z", "x,y,-z", "-y,-x,z", "y,x,z"),
    *("1/2+y,1/2-x,1/2-z", "1/2-y,1/2+x,1/2-z", "1/2+x,1/2-y,1/2+z", "1/2-x,1/2+y,1/2+z"),
)
_XYZ = "_atom_site_fract_x\n_atom_site_fract_y\n_atom_site_fract_z\n"
_NUMBERED = "".join(f"{i} '{op.replace(',', ', ')}'\n" for i, op in enumerate(_OPERATIONS, 1))

RUTILE = {
    "cod": f"""#$Date: 2016 $
data_global
_journal_year 1963
data_9000000
{_CELL}_symmetry_space_group_name_Hall '-P 4n 2n'
loop_
_atom_site_label
{_XYZ}Ti 0.00000 0.00000 0.00000
O 0.30500 0.30500 0.00000
""",
    "icsd": f"""
#(C) 2020 by FIZ Karlsruhe.  All rights reserved.
data_9161-ICSD
_chemical_formula_sum 'O2 Ti1'
_citation_title
;
Über Rutil
;
{_CELL}_space_group_name_H-M_alt 'P 42/m n m'
loop_
_space_group_symop_id
_space_group_symop_operation_xyz
{_NUMBERED}loop_
_atom_type_symbol
_atom_type_oxidation_number
Ti4+ 4
O2- -2
loop_
_atom_site_label
_atom_site_type_symbol
_atom_site_symmetry_multiplicity
_atom_site_Wyckoff_symbol
{_XYZ}_atom_site_B_iso_or_equiv
_atom_site_occupancy
Ti1 Ti4+ 2 a 0 0 0 . 1.
O1 O2- 4 f 0.3050(2) 0.3050(2) 0 . 1.
#End of TTdata_9161-ICSD
""",
    "materials-project": f"""# generated using pymatgen
data_TiO2
_symmetry_space_group_name_H-M 'P 1'
{_CELL}loop_
 _symmetry_equiv_pos_site_id
 _symmetry_equiv_pos_as_xyz
  1  'x, y, z'
loop_
_atom_site_type_symbol
_atom_site_label
{_XYZ}_atom_site_occupancy
Ti4+ Ti0 0 0 0 1
Ti4+ Ti1 0.5 0.5 0.5 1
O2- O2 0.305 0.305 0 1
O2- O3 0.695 0.695 0 1
O2- O4 0.195 0.805 0.5 1
O2- O5 0.805 0.195 0.5 1
""",
    "vesta": f"""#======================================================================
# CRYSTAL DATA
#----------------------------------------------------------------------
data_VESTA_phase_1

_chemical_name_common 'Ti O2'
{_CELL}_space_group_name_H-M_alt 'P 42/m n m'
_space_group_IT_number 136

loop_
_space_group_symop_operation_xyz
{"".join(f"   '{op}'{chr(10)}" for op in _OPERATIONS)}
loop_
_atom_site_label
_atom_site_occupancy
{_XYZ}_atom_site_adp_type
_atom_site_U_iso_or_equiv
_atom_site_type_symbol
   1  1.0  0.000000  0.000000  0.000000  Uiso  ? Ti
   2  1.0  0.305000  0.305000  0.000000  Uiso  ? O
""",
}


def write_oxides(folder, **cells):
    """A rock-salt oxide for each metal=a."""
    folder.mkdir(exist_ok=True)
    for metal, a in cells.items():
        (folder / f"{metal}O.cif").write_text(ROCK_SALT.format(metal=metal, a=a))
    return folder


def cif(cell, symbol, *rows, columns="label fract_x fract_y fract_z", **items):
    """A CIF from a cell (a, or a and c, or all six), a symbol, its sites and any other items."""
    if len(cell) < 6:
        hexagonal = symbol.startswith(("P 6", "P 3", "P -3", "R"))
        a, b, c = cell if len(cell) == 3 else (cell[0], cell[0], cell[-1])
        cell = (a, b, c, 90, 90, 120 if hexagonal else 90)
    tags = ("length_a", "length_b", "length_c", "angle_alpha", "angle_beta", "angle_gamma")
    lines = ["data_x", *(f"_cell_{tag} {value}" for tag, value in zip(tags, cell, strict=True))]
    lines += [f"_symmetry_space_group_name_H-M '{symbol}'"] if symbol else []
    lines += [f"_{tag} '{value}'" for tag, value in items.items()]
    lines += ["loop_", *(f"_atom_site_{column}" for column in columns.split()), *rows]
    return "\n".join(lines) + "\n"


def operations(*triplets):
    return "loop_\n_symmetry_equiv_pos_as_xyz\n" + "".join(f"'{text}'\n" for text in triplets)


OCCUPIED = "label fract_x fract_y fract_z occupancy"


def rutile(a=4.594, c=2.959, **items):
    return cif((a, c), "P 42/m n m", "Ti1 0 0 0", "O1 .305 .305 0", **items)


def anatase(**items):
    return cif((3.785, 9.514), "I 41/a m d :1", "Ti 0 0 0", "O 0 0 .2081", **items)


def molybdenite(a=3.16, c=12.29, z=0.621, **items):
    return cif((a, c), "P 63/m m c", "Mo .33333 .66667 .25", f"S .33333 .66667 {z}", **items)


def in_p1(structure, strain=0.0, axes=((1, 0, 0), (0, 1, 0), (0, 0, 1)), origin=0.0):
    """As a calculation writes it: strained, on other axes of the same cell, from another origin."""
    change = np.array(axes, float).T
    vectors = (1 + np.ones(3) * strain)[:, None] * structure.axes @ change
    xyz = (structure.xyz + origin) @ np.linalg.inv(change).T % 1
    rows = (
        f"{e} {x:.8f} {y:.8f} {z:.8f}" for e, (x, y, z) in zip(structure.elements, xyz, strict=True)
    )
    return cif([f"{value + 1e-8:.8f}" for value in cell_of(vectors)], "P 1", *rows)


def read(text, name="a.cif"):
    [structure] = parse_structures(text.encode(), name)
    return structure
