"""A structure with its refined cell, as a CIF from which a full refinement can start."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence

import gemmi
import numpy as np

from ._cif import CELL_TAGS
from ._groups import group_of
from ._listed import card_intensities
from ._structure import Sites, Structure
from ._symmetry import symmetrised, whole_cell


def refined_cif(
    structure: Structure,
    cell: Sequence[float] | np.ndarray,
    cell_sigma: Sequence[float] | np.ndarray | None = None,
    temperature: float | None = None,
) -> str:
    """The text of a CIF: the structure's asymmetric unit, with its labels, in another cell.

    `cell` and its standard uncertainties are a, b, c (Å) and α, β, γ (degrees), on the structure's
    own axes. `temperature` is in K. A list of peaks is written with those in place of atoms.
    """
    structure = symmetrised(structure)
    sigmas = [math.nan] * 6 if cell_sigma is None else cell_sigma
    items = {
        "_audit_creation_method": "phasewatch: the cell is refined; the atoms are as in the source",
        "_pd_phase_name": structure.name,
        "_chemical_name_mineral": structure.mineral,
        "_audit_update_record": structure.source and f"From {structure.source}",
    }
    lines = ["data_" + re.sub(r"[^\w.+-]+", "_", structure.name, flags=re.ASCII)[:70]]
    lines += [f"{tag} {_quoted(text)}" for tag, text in items.items() if text]
    values = map(_with_uncertainty, cell, sigmas, strict=False)
    lines += [f"{tag} {value}" for tag, value in zip(CELL_TAGS, values, strict=True)]
    if temperature is not None and math.isfinite(temperature):
        lines.append(f"_diffrn_ambient_temperature {temperature:.2f}")
    lines += _atoms(structure) if structure.weighable else _peaks(structure)
    return "\n".join(lines) + "\n"


def _atoms(structure: Structure) -> Iterator[str]:
    sites = structure.sites or whole_cell(structure)
    group = group_of(sites.symmetry)
    if group.tabled:
        yield f"_symmetry_space_group_name_H-M {_quoted(group.tabled.xhm().replace(':', ' :'))}"
        yield f"_symmetry_space_group_name_Hall {_quoted(group.tabled.hall)}"
        yield f"_space_group_IT_number {group.tabled.number}"
        operations = [operation.triplet() for operation in group.tabled.operations()]
    else:
        operations = group.text.split(";")
    yield "loop_\n_space_group_symop_id\n_space_group_symop_operation_xyz"
    yield from (f"{number} '{operation}'" for number, operation in enumerate(operations, 1))
    yield "loop_"
    columns = "label type_symbol fract_x fract_y fract_z occupancy adp_type U_iso_or_equiv"
    yield from (f"_atom_site_{column}" for column in columns.split())
    for row, label in enumerate(_distinct_labels(sites)):
        xyz = " ".join(f"{value:.6f}" for value in sites.xyz[row])
        u = sites.b[row] / (8 * np.pi**2)
        element, occupancy = sites.elements[row], sites.occupancy[row]
        yield f"{_quoted(label)} {element} {xyz} {occupancy:.4f} Uiso {u:.5f}"


def _peaks(structure: Structure) -> Iterator[str]:
    assert structure.listed is not None
    yield f"_chemical_formula_sum {_quoted(structure.formula)}"
    if structure.symbol:
        yield f"_symmetry_space_group_name_H-M {_quoted(structure.symbol)}"
    yield "loop_\n_refln_index_h\n_refln_index_k\n_refln_index_l\n_refln_intensity_meas"
    for hkl, intensity in zip(structure.listed[:, :3], card_intensities(structure), strict=True):
        yield "{:.0f} {:.0f} {:.0f} {:.4g}".format(*hkl, intensity)


def _distinct_labels(sites: Sites) -> Iterator[str]:
    """Some databases give two sites one label, which refinement programs refuse."""
    seen = Counter[str]()
    for label in sites.labels.tolist():
        seen[label] += 1
        yield label if seen[label] == 1 else f"{label}_{seen[label]}"


def _quoted(text: str) -> str:
    return gemmi.cif.quote(" ".join(text.encode("ascii", "replace").decode().split()))


def _with_uncertainty(value: float, sigma: float | None) -> str:
    """Such as 5.4307(12): the uncertainty takes two digits up to 19, else one."""
    if not sigma or not 1e-7 < sigma < 10:
        return f"{value:.6f}".rstrip("0").rstrip(".")
    places = max(math.floor(math.log10(19.5 / sigma)), 0)
    return f"{value:.{places}f}({round(sigma * 10**places)})"
