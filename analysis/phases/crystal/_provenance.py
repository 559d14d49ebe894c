"""What a CIF says of its sample and its measurement."""

import math
import re
from typing import Any

import gemmi
import numpy as np

from ._cif_text import number_of, text_of

_DATABASES = {
    "_cod_database_code": "COD",
    "_database_code_ICSD": "ICSD",
    "_database_code_amcsd": "AMCSD",
    "_database_code_CSD": "CSD",
}
_NUMBER = r"(-?\d*\.?\d+)(?:\(\d+\))?"
_TEMPERATURE = re.compile(
    rf"(?:\b(?:T|[Tt]emperature)[ =]*=|Sample:? at) ?{_NUMBER} ?(?:deg(?:rees?)?\.? ?)?([KC])\b"
)
_PRESSURE = re.compile(
    rf"(?:\b(?:P|pressure) ?[=>]|Sample:? at) ?{_NUMBER} ?(gpa|mpa|kpa|kbar|kb|bar|atm)\b",
    re.IGNORECASE,
)
_IN_GPA = {"gpa": 1, "mpa": 1e-3, "kpa": 1e-6, "kbar": 0.1, "kb": 0.1, "bar": 1e-4, "atm": 1e-4}


def provenance_of(name: str, block: gemmi.cif.Block, cell: np.ndarray) -> dict[str, Any]:
    """The fields of `Structure` that describe the entry, not the crystal."""
    project = re.search(r"(?:mp|mvc)-\d+", name)
    source = project[0] if project else name
    for tag, database in reversed(_DATABASES.items()):
        if code := text_of(block, tag):
            source = f"{database} {code.lstrip('0')}"
    method = text_of(block, "_cod_struct_determination_method", "_exptl_method")
    # Nobody measures a cell to seven places.
    computed = bool(project or "theoretical" in method or abs(cell - cell.round(6)).max() > 1e-9)

    # The mineral database gives the conditions in the title, after the paper's.
    title = text_of(block, "_publ_section_title")
    temperature = number_of(block, "_diffrn_ambient_temperature", "_cell_measurement_temperature")
    if math.isnan(temperature) and (found := _TEMPERATURE.findall(title)):
        temperature = float(found[-1][0]) + (273.15 if found[-1][1] == "C" else 0)
    pressure = 1e-6 * number_of(block, "_diffrn_ambient_pressure", "_cell_measurement_pressure")
    if math.isnan(pressure) and (found := _PRESSURE.findall(title)):
        pressure = float(found[-1][0]) * _IN_GPA[found[-1][1].lower()]
    return {
        "computed": computed,
        "source": " ".join(source.split()),
        "mineral": " ".join(text_of(block, "_chemical_name_mineral").split())[:40],
        "temperature": temperature if 0 <= temperature < 1e4 else math.nan,
        "pressure": pressure if 0 <= pressure < 1e4 else math.nan,
    }
