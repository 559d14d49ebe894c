from ._change import Change as Change
from ._components import Components as Components
from ._components import find_components as find_components
from ._detector import ChangeDetector as ChangeDetector
from ._detector import difference as difference
from ._presence import SMALL_LEFTOVER as SMALL_LEFTOVER
from ._presence import names_count as names_count
from ._settings import ChangeSettings as ChangeSettings
