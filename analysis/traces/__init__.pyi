from ._order import order_length as order_length
from ._peak import Peak as Peak
from ._peak import measure_peak as measure_peak
from ._settings import TraceSettings as TraceSettings
from ._step import Traces as Traces
from ._step import TraceStep as TraceStep
