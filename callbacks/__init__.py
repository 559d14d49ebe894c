"""Bluesky documents in, results out.

A frame's way: transports → runtime → runs, with documents and inputs → outputs.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
