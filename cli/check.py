"""phasewatch check"""

from pathlib import Path
from typing import Annotated

import typer

from ._output import AsJson, print_json, print_table


def command(
    profile: Annotated[str | None, typer.Argument(help="A TOML file or a ready profile.")] = None,
    frame: Annotated[Path | None, typer.Option(help="A calibrant's frame.")] = None,
    poni: Annotated[Path | None, typer.Option(help="The geometry, if not the profile's.")] = None,
    calibrant: Annotated[str | None, typer.Option(help="Such as Ni, CeO2 or LaB6.")] = None,
    dark: Annotated[Path | None, typer.Option(help="The frame's dark.")] = None,
    mask: Annotated[Path | None, typer.Option(help="The mask, non-zero where masked.")] = None,
    json: AsJson = False,
) -> None:
    """Test a set-up or a calibration. The exit status says whether it is sound."""
    import sys

    from ..profiles import DetectorFiles, load_profile
    from ..workflows.check import check

    settings = load_profile(profile) if profile else None
    given = DetectorFiles(poni=poni, dark=dark, mask=mask)
    findings = list(check(settings, frame, calibrant, given))
    if json:
        for finding in findings:
            print_json(finding._asdict())
    else:
        rows = [(f.subject, "ok" if f.sound else "FAILED", f.message) for f in findings]
        print_table(("test", "result", "detail"), rows)
    if failed := [finding for finding in findings if not finding.sound]:
        print(f"error: {failed[0].subject}: {failed[0].message}", file=sys.stderr)
        raise typer.Exit(1)
