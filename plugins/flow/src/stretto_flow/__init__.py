"""Parallel, command, question and sub-workflow steps."""

from stretto_flow.keys import FlowKeys

__all__ = ["FlowKeys"]
