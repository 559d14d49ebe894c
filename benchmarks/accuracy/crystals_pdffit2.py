"""PDFfit2's refinement of one of our structures against a G(r), as the reference."""

import io

import numpy as np

STEP = 0.1
"""Å, between the fitted points, as in our own fit."""


class Refinement:
    """Scale, cell lengths, each element's U, δ2 and a sphere's diameter, at a given Qdamp.

    It starts from these `edges` and this `size` in Å, and from usual widths. With no `size`,
    the crystal is infinite and Qdamp is refined. Each fit goes on from the last.
    """

    def __init__(self, structure, edges, size, qdamp):
        self._structure = structure
        self._qdamp = qdamp
        self._edges = [f"edge {length:.4f}" for length in structure.cell[:3]]
        self.values = dict(zip(self._edges, map(float, edges), strict=True))
        self.values |= dict.fromkeys(structure.elements.tolist(), 0.008)
        self.values |= {"pscale": 0.5, "delta2": 2.0}
        self.values |= {"spdiameter": size} if size else {"qdamp": 0.03}

    @property
    def edges(self):
        """a, b and c in Å."""
        return np.array([self.values[name] for name in self._edges])

    @property
    def size(self):
        """In Å."""
        return self.values.get("spdiameter", np.inf)

    def fit(self, pdf, r_range, tolerance):
        """Refine until Rw changes by less than `tolerance`, and return it."""
        from diffpy.pdffit2 import PdfFit, redirect_stdout
        from diffpy.structure import Atom, Lattice, Structure

        redirect_stdout(io.StringIO())
        symbols = self._structure.elements.tolist()
        sites = zip(symbols, self._structure.xyz, self._structure.occupancy, strict=True)
        atoms = [Atom(symbol, xyz, occupancy=held, Uisoequiv=0.008) for symbol, xyz, held in sites]
        r = np.arange(r_range[0], r_range[1] + 1e-6, STEP)
        g = np.interp(r, pdf.r, pdf.g)
        fit = PdfFit()
        fit.read_data_lists("X", pdf.qmax, self._qdamp, r.tolist(), g.tolist())
        fit.add_structure(Structure(atoms, lattice=Lattice(*self._structure.cell)))
        numbers = {name: n for n, name in enumerate(self.values, 1)}
        for axis, name in enumerate(self._edges, 1):
            fit.constrain(fit.lat(axis), numbers[name])
        for n, symbol in enumerate(symbols, 1):
            for component in (fit.u11, fit.u22, fit.u33):
                fit.constrain(component(n), numbers[symbol])
        for name in numbers.keys() - {*self._edges, *symbols}:
            fit.constrain(getattr(fit, name), numbers[name])
        for name, n in numbers.items():
            fit.setpar(n, self.values[name])
        fit.refine(tolerance)
        self.values = {name: fit.getpar(n) for name, n in numbers.items()}
        return fit.getrw()
