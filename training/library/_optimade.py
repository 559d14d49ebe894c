"""The Materials Project's OPTIMADE service, after version 1.1 of the specification."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ...analysis.phases.crystal import CELL_TAGS, cell_of
from ._service import Refused, Service, wait

URL = "https://optimade.materialsproject.org"
CREDITS = "Materials Project (Jain et al., APL Mater. 1, 011002, 2013), CC BY 4.0."
UNSTABLE = 0.1
"""eV an atom above the convex hull. Few compounds beyond it have ever been made."""
_FIELDS = "lattice_vectors,cartesian_site_positions,species,species_at_sites,_mp_stability"
_PAGE = 100


def cifs_with(service: Service, elements: Sequence[str]) -> Iterator[tuple[str, bytes]]:
    """The name and CIF of each nearly stable structure that holds just these elements."""
    for entry in _entries(service, elements):
        try:
            attributes = entry["attributes"]
            if _hull_distance(attributes) <= UNSTABLE and attributes["cartesian_site_positions"]:
                name = re.sub(r"[^A-Za-z0-9-]", "_", str(entry["id"]))[:60]
                yield name, _cif(name, attributes).encode()
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise service.fault(f"it gave a structure that is not OPTIMADE's: {error}") from None


def _entries(service: Service, elements: Sequence[str]) -> Iterator[Any]:
    # HAS ONLY would need one query, but a server need not understand it.
    listed = ",".join(f'"{symbol}"' for symbol in elements)
    query = {"filter": f"elements HAS ALL {listed} AND nelements={len(elements)}"}
    query["response_fields"] = _FIELDS
    try:
        body = service.get("v1/structures", query | {"page_limit": _PAGE})
    except Refused as refusal:
        if refusal.status != 403:  # which is how a server says that the page is too large
            raise
        body = service.get("v1/structures", query)
    followed = set()
    while True:
        try:
            page = json.loads(body)
            entries, meta = list(page["data"]), page.get("meta") or {}
            link = (page.get("links") or {}).get("next")
            link = link["href"] if isinstance(link, dict) else link
            delay = float(meta.get("request_delay") or 0)
        except ValueError, LookupError, TypeError, AttributeError:
            raise service.fault("its answer is not OPTIMADE's") from None
        yield from entries
        wait(delay)
        more = meta.get("more_data_available", bool(link))
        if not more:
            return
        if not isinstance(link, str) or link in followed or not entries:
            raise service.fault("it has more entries, but gave no way to them")
        followed.add(link)
        body = service.get(link)


def _hull_distance(attributes: dict[str, Any]) -> float:
    """The least by any functional, or 0 if none is given."""
    by_functional = (attributes.get("_mp_stability") or {}).values()
    energies = (values.get("energy_above_hull") for values in by_functional if values)
    return min((energy for energy in energies if energy is not None), default=0)


def _cif(name: str, attributes: dict[str, Any]) -> str:
    vectors = np.array(attributes["lattice_vectors"], float)
    xyz = np.array(attributes["cartesian_site_positions"], float) @ np.linalg.inv(vectors)
    species = {kind["name"]: kind for kind in attributes["species"]}
    lines = [f"data_{name}", "_exptl_method 'theoretical model'"]
    lines += [
        f"{tag} {value:.8f}" for tag, value in zip(CELL_TAGS, cell_of(vectors.T), strict=True)
    ]
    lines += ["_symmetry_space_group_name_H-M 'P 1'", "loop_"]
    lines += [
        f"_atom_site_{tag}" for tag in ("label", "fract_x", "fract_y", "fract_z", "occupancy")
    ]
    for kind, (x, y, z) in zip(attributes["species_at_sites"], xyz, strict=True):
        shares = zip(species[kind]["chemical_symbols"], species[kind]["concentration"], strict=True)
        lines += [
            f"{symbol} {x:.8f} {y:.8f} {z:.8f} {float(share)}"
            for symbol, share in shares
            if symbol.isalpha() and symbol != "vacancy"
        ]
    return "\n".join(lines) + "\n"
