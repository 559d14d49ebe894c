"""The whole-pattern model, and its least-squares fit."""
