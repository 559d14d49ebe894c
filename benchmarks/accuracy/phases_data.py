"""The public powder measurements in ../shared/data, with their labels."""

import csv
import shutil
import tarfile
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd
from phasewatch.analysis.phases.crystal import parse_formula
from phasewatch.storage.files import read_pattern

DATA = Path(__file__).resolve().parents[3] / "shared" / "data"
SETS = ("dara-weighed", "iucr-qarr", "autoxrd")
Y_MN_O = ("Y", "Mn", "Na", "Cl", "O", "C")
WAVELENGTHS = {
    "y-mn-o-17bm": 0.2413,
    "lnmo-danmax": 0.495937,
    "cucr2o4-11bm": None,
    "batio3-xpd": 0.1671,
}


@dataclass
class Mixture:
    pattern: object
    truth: dict
    """Weight fractions, or None, by formula."""

    @property
    def elements(self):
        return {element for formula in self.truth for element in parse_formula(formula)}


def labels(folder):
    return list(csv.DictReader((folder / "labels.csv").read_text().splitlines()))


def measured(name):
    """Yield the mixtures of one set. A mineral is a mixture of one."""
    folder = DATA / "mixtures" / name
    for row in labels(folder):
        phases = (row.get("phases") or row["formula"]).split(";")
        weights = [float(w) for w in row.get("weight_fractions", "").split(";") if w]
        truth = dict(zip(phases, weights or [None] * len(phases), strict=True))
        yield Mixture(read_pattern(folder / row["file"], "2th_deg", "Cu"), truth)


def series(name):
    """A series' patterns, with their temperatures, and its rows of labels."""
    folder = DATA / "series" / name
    rows, patterns = labels(folder), []
    for row in rows:
        pattern = read_pattern(folder / "patterns" / row["file"], "2th_deg", WAVELENGTHS[name])
        kelvin = float(row["T_C"]) + 273.15 if "T_C" in row else row.get("T_K")
        patterns.append(replace(pattern, temperature=kelvin and float(kelvin)))
    return patterns, rows


def y_mn_o_cifs(folder):
    """Fill a folder with the series' NaCl and every known compound of its elements."""
    known = DATA / "structures" / "known-compounds"
    index = pd.read_csv(known / "index.csv.gz", keep_default_na=False)
    wanted = {
        f"{row.id}.cif" for row in index.itertuples() if {*row.elements.split("-")} <= {*Y_MN_O}
    }
    with tarfile.open(known / "cifs.tar.xz") as archive:
        archive.extractall(folder, (m for m in archive if m.name in wanted), filter="data")
    shutil.copy(DATA / "series" / "y-mn-o-17bm" / "NaCl.cif", folder)
    return str(folder)
