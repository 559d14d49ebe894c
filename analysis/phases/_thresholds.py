"""Every number that the naming of phases rests on, with its unit, its reason and its origin.

Odds are natural logarithms. "Judged" numbers state what is usual in diffraction, and were chosen
with the public measurements in view. "Decoys" are the false-name rates of the accuracy benchmark,
in which true phases are taken out of the library.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Thresholds:
    """The rules' constants. The priors of the refined parameters are in `model/_priors.py`."""

    # What is said.
    named: float = 0.9
    """The probability from which a phase is named. It bounds the share of false names. Decoys."""
    firm: float = 8.0
    """Log odds from which a series takes a phase's cell and presence as known. Judged."""
    hysteresis: float = 1.5
    """Log odds in favour of what the last frame named, so that names do not flicker. Judged."""
    persistence: float = 3.0
    """Log odds that a firm phase is still there one frame later: 20 to 1. Judged."""
    indistinct: float = 3.0
    """Log odds, 20 to 1, below which the data are said not to tell two phases apart."""
    far_fetched: float = 9.0
    """Log odds against, all told, beyond which a look-alike is not worth listing. Judged."""
    unknown_height: float = 0.04
    """A leftover peak's height over the tallest, from which a phase is said to be missing.
    Below lie spectral lines and traces. Judged."""
    least_weight: float = 0.009
    """The share, of the weight or of half the tallest peak, below which a phase could as well
    come from flaws in the others' models. Judged."""
    flaws: float = 0.3
    """Short of twice the firm odds, a phase must exceed this share of what is wrong with the fit:
    of the main phases' error, and of the unexplained peaks' area. Decoys."""

    # What is fitted.
    worth_a_trial: float = -5.0
    """Log odds by the scan, which is rough, from which a phase is fitted. Sets only the speed."""
    least_match: float = 2.0
    """The log odds that its lines must give, in the scan and in the fit: about one line's worth."""
    stays: float = -1.0
    """Log odds from which a phase stays in the fit, unnamed, ready to grow. Judged."""
    peak_significance: float = 2.5
    """Standard deviations from which the scan takes a bump for a peak. 1 in 100 is noise."""
    widest_peak: float = 0.4
    """Å⁻¹, which is a crystal of 14 Å. Anything wider is a glass."""
    hidden_match: float = 0.1
    """The correlation of its lines with the residual from which a phase that the scan missed is
    fitted. Sets only the speed."""
    most_phases: int = 10
    """In one fit."""

    # How a true phase's lines match.
    area_tolerance: float = 0.25
    """The share by which a refined line's area may be off, as with coarse grains. Judged."""
    position_tolerance: float = 0.12
    """Peak widths by which it may be off in Q. Judged."""
    line_hidden: float = 0.25
    """The share of lines that lie under a foreign peak. Judged."""
    line_missing: float = 0.05
    """The share of lines that are absent, through texture or a wrong structure. Judged."""
    poor_fit: float = 0.08
    """The share by which a phase's peaks are off, from which it may be the wrong one. Judged."""
    poor_file: float = 5.0
    """The most log odds that heights alone give against a phase, whose file may be poor. Judged."""
    systematic_errors: float = 10.0
    """The fewest independent errors that a fit's misfit beyond noise amounts to. Otherwise it is
    one for each line, and not one for each point. Judged."""

    # What is expected before the data are seen.
    phases_per_sample: float = 2.0
    """Shared out among the library's phases, so that the evidence needed grows with its size."""
    mineral_weight: float = 0.02
    """How likely a phase with one measured entry is, against a common powder or a user's CIF.
    It grows with the number of entries. Judged."""
    computed_weight: float = 0.25
    """The same for a computed structure against a measured one: some were never made. Judged."""
    unstable_weight: float = 1e-4
    """What multiplies the odds of a gas or liquid in a warm sample. Judged."""
    out_of_place_weight: float = 0.1
    """The same for a phase known only under pressure or in heat, and for each of H, C and N
    that the sample's elements do not list. Judged."""
    same_chemistry: float = 0.4
    """If no elements are given, the share of phases that hold only those of the others. Judged."""
    twin_weight: float = 0.05
    """The chance that a phase which is present has a second cell too. Judged."""
    polymorph_weight: float = 0.3
    """The odds of a compound's likeliest form, once a series has shown any form of it. Judged."""
    per_element: float = 1.5
    """Log odds between look-alikes, for each more of the sample's stated elements. Judged."""
    relatives: float = 0.03
    """How many compounds like a phase, in structure and within 5% in cell, a library of eight
    elements lacks. It grows with the square of the elements. Judged."""
    unchosen: float = 0.05
    """The least such number, for a library of 200 phases or more, which nobody chose, and a
    phase of up to ten lines. Decoys."""
    unlisted: float = 0.4
    """The least such number, for each listed compound that fits as well. Decoys."""
    superstructure: float = 1.0
    """The odds of a relative with more lines than a phase has, against one with the same."""
    faulty_file: float = 0.02
    """The odds that a true phase has lines which its measured structure lacks. Judged."""
    faulty_computed: float = 0.4
    """The same for a computed one, which stands in for any disorder or modulation. Judged."""
    complete: float = 0.2
    """What multiplies the odds of an unknown phase, if no peak is left that needs one, and the
    series has shown none in its last `look_every` frames. Judged."""

    # When a series searches again.
    growth: float = 1.3
    """The factor by which the misfit, a leftover peak or a minor phase must change."""
    drift: float = 0.1
    """The change in a phase's log width or log areas that may hide a new phase under it."""
    look_every: int = 20
    """Frames."""


THRESHOLDS = Thresholds()
