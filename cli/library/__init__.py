"""Make a large library of phases, for --model."""
