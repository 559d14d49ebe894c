from ._live import LiveAnalysis as LiveAnalysis
from .outputs import summary as summary
from .runtime import Progress as Progress
from .transports import listen as listen
from .transports import open_receiver as open_receiver
from .transports import open_senders as open_senders
