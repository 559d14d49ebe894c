"""Zip archives, which Rigaku's .rasx and Bruker's .brml both are."""

import zipfile

from ...analysis import InputError
from ._bruker import read_brml
from ._rigaku import read_rasx
from ._scan import Scan
from ._tables import MAX_TEXT_BYTES


def read_archive(path: str) -> Scan:
    """Read either kind, without unpacking more than the limit."""
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_TEXT_BYTES:
            raise InputError(
                f"{path} unpacks to over {MAX_TEXT_BYTES // 10**6} MB; export one scan"
            )
        if any(name.endswith("DataContainer.xml") for name in archive.namelist()):
            return read_brml(archive, path)
        return read_rasx(archive, path)
