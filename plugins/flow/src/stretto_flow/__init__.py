"""Parallel, command, question and sub-workflow steps."""

from stretto_flow.group import briefed
from stretto_flow.keys import MAX_DEPTH, FlowKeys

__all__ = ["MAX_DEPTH", "FlowKeys", "briefed"]
