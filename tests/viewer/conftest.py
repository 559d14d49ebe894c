from tests.viewer.fixtures import client

__all__ = ["client"]
