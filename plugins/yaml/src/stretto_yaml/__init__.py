"""Workflows and agents from YAML files."""
