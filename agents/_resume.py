"""Give an agent what is already in Tiled."""

from typing import TYPE_CHECKING

from ..analysis import InputError
from ..storage.spreads import campaign_runs, read_measurements, read_values
from ._agent import ID, SpreadAgent

if TYPE_CHECKING:
    from ..callbacks import LiveAnalysis


def resume(agent: SpreadAgent, analysis: LiveAnalysis, run: str | int = "latest") -> int:
    """Take the good frames of a stored run, and of the rest of its campaign. Return how many.

    `run` is "latest", a scan_id, a sample's name or the start of a uid. It may be any scan that
    read the motors. Frames that lie between the agent's points are left out.
    """
    analysis.drain(600)  # After a crash the last frames are still in the journal.
    outcomes = []
    for each in campaign_runs(analysis.client, run):
        explored = each.array("xy", range(1), "spread")[0] if each.has("xy", "spread") else None
        if explored is not None and len(explored) != len(agent.points):
            raise InputError(
                f"that run explored {len(explored)} points and this agent has "
                f"{len(agent.points)}; resume with the same table of points"
            )
        agent.campaign = each.start["raw"].get("campaign", agent.campaign)
        values = read_values(each, goal) if (goal := agent.settings.goal) else None
        for frame, point, xy, curve, phases, _ in read_measurements(each, agent.motors):
            point = agent.point_at(*xy) if point is None else point
            if curve and point is not None:
                outcome = {ID: point, "q": curve[0], "intensity": curve[1], "phases": phases}
                outcomes.append(outcome | ({} if values is None else {goal: values[frame]}))
                agent.growing.wavelength = each.settings(0).get("wavelength")
        if decided := len(each.table("decisions")):
            for regions in each.array(
                "regions", range(max(decided - 100, 0), decided), "decisions"
            ):
                agent.growing.numbering.remember(regions.astype(int))
    agent.ingest(outcomes)
    return len(outcomes)
