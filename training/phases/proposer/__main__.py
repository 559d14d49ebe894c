"""Train the proposer's weights again, on a built library of thousands of computed structures.

python -m phasewatch.training.phases.proposer LIBRARY proposer.safetensors
"""

import argparse

from safetensors.numpy import save_file

from ....analysis.phases import load_library
from ._train import learnt_phases, train_proposer


def main() -> None:
    parser = argparse.ArgumentParser(description="Train the proposer's weights.")
    parser.add_argument("library")
    parser.add_argument("output")
    parser.add_argument("--mixtures", type=int, default=56_000)
    parser.add_argument("--steps", type=int, default=5000)
    options = parser.parse_args()

    library = load_library(options.library)
    phases = learnt_phases(library)
    if not len(phases):
        parser.error(f"{options.library} has too few computed structures; build a larger library.")
    save_file(train_proposer(library, phases, options.mixtures, options.steps), options.output)


if __name__ == "__main__":
    main()
