"""phasewatch listen"""

from typing import Annotated

import typer


def command(
    profile: Annotated[str, typer.Argument(help="A TOML file. Edits apply from the next frame.")],
    verbose: Annotated[bool, typer.Option("--verbose", help="Log tracebacks too.")] = False,
) -> None:
    """Analyse documents from 0MQ, Kafka or Tiled, until SIGTERM or Ctrl-C."""
    import logging
    import signal
    import threading

    from ..callbacks import listen
    from ..profiles import load_profile

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("phasewatch").setLevel(logging.DEBUG if verbose else logging.INFO)
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    listen(load_profile(profile), stop)
