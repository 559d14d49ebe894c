from ._build import Built as Built
from ._build import build_library as build_library
