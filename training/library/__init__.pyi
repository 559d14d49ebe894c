from ._build import Built as Built
from ._build import build_library as build_library
from ._fetch import fetch_library as fetch_library
