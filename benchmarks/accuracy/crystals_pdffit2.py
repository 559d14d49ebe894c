"""PDFfit2's refinement of one of our structures against a G(r), as the reference."""

import io

import numpy as np


def refine(structure, pdf, found, r_range, *, step=0.05, qdamp=None):
    """Refine scale, cell lengths, each element's U, δ2, Qbroad, Qdamp and a sphere's diameter.

    It starts near `found`: a cell 0.2% larger, a size a fifth larger, and usual widths. Returns
    the cell, the size and Rw.
    """
    from diffpy.pdffit2 import PdfFit, redirect_stdout
    from diffpy.structure import Atom, Lattice, Structure

    redirect_stdout(io.StringIO())
    atoms = zip(structure.elements.tolist(), structure.xyz, structure.occupancy, strict=True)
    crystal = Structure(
        [Atom(symbol, xyz, occupancy=held, Uisoequiv=0.006) for symbol, xyz, held in atoms],
        lattice=Lattice(*found.cell),
    )
    r = np.arange(r_range[0], r_range[1] + 1e-6, step)
    fit = PdfFit()
    fit.read_data_lists("X", pdf.qmax, qdamp or 0, r.tolist(), np.interp(r, pdf.r, pdf.g).tolist())
    fit.add_structure(crystal)
    numbers = {}

    def free(variable, name, value):
        number = numbers.setdefault(name, len(numbers) + 1)
        fit.constrain(variable, number)
        fit.setpar(number, value)

    for axis, length in enumerate(found.cell[:3], 1):
        free(fit.lat(axis), f"{length:.4f}", 1.002 * length)
    for n, symbol in enumerate(structure.elements.tolist(), 1):
        for component in (fit.u11, fit.u22, fit.u33):
            free(component(n), symbol, 0.008)
    free(fit.pscale, "scale", 0.5)
    free(fit.delta2, "delta2", 2.0)
    free(fit.qbroad, "qbroad", 0.02)
    if found.size:
        free(fit.spdiameter, "size", 1.2 * found.size)
    if qdamp is None or not found.size:
        free(fit.qdamp, "qdamp", 0.03)
    for _ in range(15):
        if fit.refine_step(1e-4):
            break
    cell = np.array([fit.getvar(fit.lat(axis)) for axis in (1, 2, 3)])
    return cell, fit.getvar(fit.spdiameter) or np.inf, fit.getrw()
