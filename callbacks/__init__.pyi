from ._health import Progress as Progress
from ._listener import listen as listen
from ._listener import open_receiver as open_receiver
from ._listener import open_senders as open_senders
from ._live import LiveAnalysis as LiveAnalysis
from ._table import summary as summary
