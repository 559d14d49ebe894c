"""Which phases a fit needs, and which of them are named."""
