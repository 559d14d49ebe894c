from ._change import Change as Change
from ._components import Components as Components
from ._components import find_components as find_components
from ._detector import ChangeDetector as ChangeDetector
from ._detector import difference as difference
from ._settings import ChangeSettings as ChangeSettings
