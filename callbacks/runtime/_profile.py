"""The profile in force, which its file or its owner may change at any time."""

import logging
import threading
from collections.abc import Sequence

from ...analysis import InputError, Step
from ...profiles import Profile
from ..inputs import InForce

log = logging.getLogger("phasewatch")


class CurrentProfile:
    """Any thread may use it."""

    def __init__(self, profile: Profile, steps: Sequence[Step], label: str) -> None:
        self.in_force = InForce(profile, profile.user_steps(steps), label)
        """Replaced whole, and only if something has changed."""
        self._own_steps = tuple(steps)
        self._lock = threading.RLock()

    def replace(self, profile: Profile) -> None:
        with self._lock:
            old = self.in_force
            if (profile.store, profile.raw) != (old.profile.store, old.profile.raw):
                raise InputError("[store] and [raw] cannot change while running; start again")
            same = profile.steps == old.profile.steps  # Then they keep what they remember.
            steps = old.steps if same else profile.user_steps(self._own_steps)
            self.in_force = InForce(profile, steps, old.label)

    def refresh(self) -> InForce:
        """Take up any edit of the profile's file. A bad one is logged, and changes nothing."""
        with self._lock:
            old = self.in_force.profile
            try:
                edited = old.reloaded()
                if edited is not old and edited != old:
                    if old.detector.data_roots and not edited.detector.data_roots:
                        raise InputError("detector.data_roots cannot be removed while running")
                    self.replace(edited)
                    log.info("the profile has changed, and applies from the next frame")
            except (InputError, OSError) as error:
                log.error("the edited profile is not used: %s", error)
            return self.in_force
