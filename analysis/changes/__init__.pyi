from ._change import Change as Change
from ._detector import ChangeDetector as ChangeDetector
from ._settings import ChangeSettings as ChangeSettings
