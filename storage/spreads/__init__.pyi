from ._points import read_points as read_points
from ._read import read_spread as read_spread
from ._stored import campaign_runs as campaign_runs
from ._stored import read_measurements as read_measurements
