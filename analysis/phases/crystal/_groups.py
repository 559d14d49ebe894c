"""Space groups: their operations, and the many spellings of their symbols."""

import re
from dataclasses import dataclass
from functools import cache, lru_cache

import gemmi
import numpy as np

P1 = "P 1"
_MIRROR_IMAGES = {78: 76, 95: 91, 96: 92, 145: 144, 153: 151, 154: 152, 170: 169, 172: 171}
_MIRROR_IMAGES |= {179: 178, 181: 180, 213: 212}
# ICSD writes S and Z for the first and second origin.
_SUFFIXES = {"S": "1", "Z": "2", "1": "1", "2": "2", "H": "H", "R": "R", "HR": "H"}


@dataclass(frozen=True, eq=False)
class Group:
    """A space group in one setting."""

    text: str
    """As `Sites.symmetry`."""
    operations: np.ndarray
    """Rotations with their translations, shape (n, 3, 4). The identity is first."""
    laue: np.ndarray
    tabled: gemmi.SpaceGroup | None

    def misfit(self, axes: np.ndarray) -> float:
        """How far a cell is from the shape that the group needs, as a strain."""
        metric = axes.T @ axes
        lengths = np.sqrt(metric.diagonal())
        turned = self.laue.transpose(0, 2, 1) @ metric @ self.laue
        return float((abs(turned - metric) / np.outer(lengths, lengths)).max() / 2)

    def fits(self, axes: np.ndarray) -> bool:
        """Whether a cell has that shape, within what rounding does."""
        return self.misfit(axes) < 0.002


@lru_cache(2048)
def group_of(text: str) -> Group:
    """From a Hall symbol, or from operations such as `x,y,z;-x,-y,-z`."""
    if "," in text and "(" not in text:
        listed = {gemmi.Op(part).wrap().triplet() for part in text.split(";")} - {"x,y,z"}
        members = [gemmi.Op(triplet) for triplet in ["x,y,z", *sorted(listed)]]
        if not _is_group(_matrices(members)):
            raise ValueError("its symmetry operations are no group")
        group = gemmi.GroupOps(members)
    else:
        group = gemmi.symops_from_hall(text)
        members = list(group)
    tabled = gemmi.find_spacegroup_by_ops(group)
    if tabled is not None and text != tabled.hall:
        return group_of(tabled.hall)
    text = text if tabled else ";".join(member.triplet() for member in members)
    operations = _matrices(members)
    return Group(text, operations, laue_of(operations[:, :, :3]), tabled)


def _matrices(members: list[gemmi.Op]) -> np.ndarray:
    return np.array([member.float_seitz()[:3] for member in members])


def laue_of(rotations: np.ndarray) -> np.ndarray:
    """The distinct rotations and their negatives, sorted."""
    whole = np.rint(rotations).astype(np.int64)
    return np.unique(np.concatenate([whole, -whole]), axis=0)


def _is_group(operations: np.ndarray) -> bool:
    rotations = operations[:, :, :3]
    if (rotations != rotations.round()).any() or abs(rotations).max() > 4:
        return False
    products = rotations[:, None] @ operations
    products[..., 3] += operations[:, None, :, 3]
    codes = []
    for matrices in (products, operations):
        digits = np.rint(matrices * [1, 1, 1, 24]).astype(np.int64).reshape(-1, 12) % 24
        codes.append(digits @ 24 ** np.arange(12))
    return bool(np.isin(*codes).all())


def short_symbol(group: gemmi.SpaceGroup) -> str:
    """Such as P21/c or R-3m."""
    tokens = group.hm.split()
    if group.crystal_system_str() == "monoclinic":
        tokens = [token for token in tokens if token != "1"]
    return "".join(tokens)


@cache
def standard_symbol(number: int) -> str:
    """The short symbol of a group's standard setting. Empty for 0."""
    return short_symbol(gemmi.find_spacegroup_by_number(number)) if number else ""


def powder_number(number: int) -> int:
    """One number for a group and its mirror image, which no powder tells apart."""
    return _MIRROR_IMAGES.get(number, number)


def settings_of_number(number: int) -> list[gemmi.SpaceGroup]:
    """A group's settings in the International Tables, the standard one first."""
    return [group for group in gemmi.spacegroup_table_itb() if group.number == number]


@lru_cache(2048)
def settings_named(symbol: str, code: str = "") -> list[gemmi.SpaceGroup]:
    """The settings that a Hermann-Mauguin symbol or a bare number may stand for.

    `code` is the file's coordinate system code, which may say the origin.
    """
    symbol = re.sub(r"\((?:no|#).*|\s\(\d{2,3}\)|\s#.*", "", symbol, flags=re.IGNORECASE).strip()
    if origin := re.search(r"[(,\s]*origin (?:choice )?([12]).*", symbol, re.IGNORECASE):
        symbol, code = symbol[: origin.start()], origin[1]
    symbol = re.sub(r"[_~(){}$]|</?sub>", "", symbol)
    if suffix := re.search(r"\s*:\s*(\w*)$|\s*(HR|[SZHR])$", symbol[1:], re.IGNORECASE):
        symbol, code = symbol[: suffix.start() + 1], suffix[1] or suffix[2] or code
    found = settings_of_number(int(symbol)) if symbol.isdigit() else _spelt(symbol.split())
    wanted = _SUFFIXES.get(code.upper()) or _SUFFIXES.get(code[:1].upper())
    found = [group for group in found if group.ext == wanted] or found
    return [group for group in found if code and group.qualifier == code] or found


def _spelt(tokens: list[str]) -> list[gemmi.SpaceGroup]:
    # A full symbol names an axis with each plane, which the short one leaves out.
    planes = [token.split("/")[-1] for token in tokens]
    for spelling in (tokens, tokens[:2] + planes[2:], planes):
        text = "".join(spelling).lower()
        monoclinic = [g for g in _table() if 2 < g.number < 16 and short_symbol(g).lower() == text]
        if monoclinic:
            return monoclinic
        if text[:1].isalpha() and (group := gemmi.find_spacegroup_by_name(" ".join(spelling))):
            return [other for other in _table() if other.hm == group.hm]
    return []


@cache
def _table() -> list[gemmi.SpaceGroup]:
    return list(gemmi.spacegroup_table())
