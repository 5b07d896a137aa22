"""Status markers and the conditions on them."""

from stretto_markers.keys import AgentKeys, Fallback, StepKeys
from stretto_markers.reading import BAD_ENDS, same
from stretto_markers.telling import named_statuses

__all__ = ["BAD_ENDS", "AgentKeys", "Fallback", "StepKeys", "named_statuses", "same"]
