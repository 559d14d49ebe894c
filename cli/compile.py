"""phasewatch compile"""

from ._output import progress_bar


def command() -> None:
    """Compile the kernels after an install, so that no first frame waits for that."""
    from ..workflows.compile import compile_kernels

    with progress_bar() as progress:
        compile_kernels(progress)
