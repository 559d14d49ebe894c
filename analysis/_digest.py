"""Short names for settings."""

import hashlib
import json
from typing import Any

import numpy as np


def digest(value: Any) -> str:
    """Twelve hex digits that change whenever an array or JSON-like value does."""
    if isinstance(value, np.ndarray):
        data = np.ascontiguousarray(value).data
    else:
        data = json.dumps(value, sort_keys=True, default=str).encode()
    return hashlib.sha256(data).hexdigest()[:12]
