"""The structures on offer."""
