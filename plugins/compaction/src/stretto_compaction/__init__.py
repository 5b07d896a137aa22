"""Summarises a conversation that nears its model's limit."""
