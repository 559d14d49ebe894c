"""Traces of a G(r) that need no model: one peak, and where order ends."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
