"""Train the proposer's weights again, on a built library of thousands of computed structures.

python -m phasewatch.training.phases.proposer LIBRARY proposer.safetensors
"""

import argparse

import numpy as np
from safetensors.numpy import save_file

from ....analysis.phases import load_library
from ._train import learnt_phases, train_proposer

parser = argparse.ArgumentParser(description="Train the proposer's weights.")
parser.add_argument("library")
parser.add_argument("output")
parser.add_argument("--mixtures", type=int, default=80_000)
parser.add_argument("--steps", type=int, default=6000)
options = parser.parse_args()

library = load_library(options.library)
shares = np.arange(options.steps) / options.steps
save_file(train_proposer(library, learnt_phases(library), options.mixtures, shares), options.output)
