"""Status markers and the conditions on them."""

from stretto_markers.keys import AgentKeys, StepKeys

__all__ = ["AgentKeys", "StepKeys"]
