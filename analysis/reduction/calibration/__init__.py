"""A calibrant's frame: checking a geometry, refining it, and the resolution that it shows."""
