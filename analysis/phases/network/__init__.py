"""The neural networks, and the simulated samples that they learn from."""
