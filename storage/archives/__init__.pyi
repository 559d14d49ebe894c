from ._archive import Archive as Archive
from ._archive import ArchivedRun as ArchivedRun
from ._curves import curve_metadata as curve_metadata
from ._curves import curve_readings as curve_readings
from ._open import open_archive as open_archive
from ._query import parse_query as parse_query
from ._tiled import tiled_documents as tiled_documents
