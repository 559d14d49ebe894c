"""phasewatch replay"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ._output import AsJson, Unit, Wavelength, print_json, print_table, progress_bar

if TYPE_CHECKING:
    from ..workflows.replay import ReplayedFrame


def command(
    source: Annotated[
        str,
        typer.Argument(
            help="A folder of frames, patterns or G(r); a spread; a msgpack or JSONL file; "
            "a Tiled or mongodb:// address; or a databroker catalogue's name."
        ),
    ],
    profile: Annotated[
        str | None,
        typer.Option(help="A TOML file or a ready profile. By default, one that suits the data."),
    ] = None,
    store: Annotated[
        str | None, typer.Option(help="A folder or a Tiled address, in place of the profile's.")
    ] = None,
    run: Annotated[
        str, typer.Option(help="A scan_id, a uid or its start, or -1 for the latest run.")
    ] = "-1",
    speed: Annotated[
        float | None, typer.Option(help="1 is the recorded pace. By default, flat out.")
    ] = None,
    poni: Annotated[Path | None, typer.Option(help="The calibration, over the run's own.")] = None,
    dark: Annotated[Path | None, typer.Option(help="The dark frame, over the run's own.")] = None,
    mask: Annotated[Path | None, typer.Option(help="Pixels to leave out.")] = None,
    composition: Annotated[
        str | None, typer.Option(help="The sample's formula, if the run does not say.")
    ] = None,
    unit: Unit = None,
    wavelength: Wavelength = None,
    as_json: AsJson = False,
) -> None:
    """Play an archived run, or a folder of files, on simulated devices through the live path."""
    from ..workflows.replay import replay

    given = {"poni": poni, "dark": dark, "mask": mask}
    files = {key: path for key, path in given.items() if path}
    for path in files.values():
        path.stat()  # A missing file is one error now, and not one for each frame.
    with progress_bar() as progress:
        done = replay(
            source,
            profile,
            store=store,
            run=run,
            speed=speed,
            unit=unit,
            wavelength=wavelength,
            progress=progress,
            detector=files | ({"prefer": "profile"} if poni or dark else {}),
            sample={"composition": composition} if composition else {},
        )
    if as_json:
        for frame in done.frames:
            changes = [vars(change) for change in frame.changes]
            print_json(
                vars(frame) | {"changed": frame.changed, "changes": changes, "run": done.uid}
            )
    else:
        about = [done.original.get("sample_name"), done.original.get("uid", "")[:8]]
        _print(done.frames, ", ".join(str(part) for part in about if part))
        print(f"The results are in {done.store}, as run {done.uid[:8]}.")
    if any(frame.status == "failed" for frame in done.frames):
        raise typer.Exit(1)


def _print(frames: list[ReplayedFrame], title: str) -> None:
    several = len({frame.detector for frame in frames}) > 1
    columns = {
        "frame": [str(frame.frame) for frame in frames],
        "detector": [frame.detector * several for frame in frames],
        "file": [frame.file for frame in frames],
        "temperature": ["" if f.temperature is None else f"{f.temperature:g}" for f in frames],
        "status": [frame.status for frame in frames],
        "found": [frame.found for frame in frames],
        "changed": [
            ", ".join(
                f"{c.subject} {c.kind}" if c.subject else f"by {c.size:.2g}" for c in f.changes
            )
            for f in frames
        ],
        "remark": [frame.reason for frame in frames],
    }
    remarks = set(columns["remark"])
    if len(frames) > 1 and len(remarks) == 1:
        del columns["remark"]
    shown = {name: cells for name, cells in columns.items() if any(cells)}
    print_table(list(shown), zip(*shown.values(), strict=True), title)
    if "remark" not in columns and (remark := remarks.pop()):
        print(f"Every frame: {remark}.")
