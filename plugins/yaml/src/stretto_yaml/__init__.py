"""Workflows and agents from YAML files."""

from typing import Any

from stretto import Plugins

__all__ = ["workflow_schema"]


def workflow_schema(plugins: Plugins) -> dict[str, Any]:
    """The JSON Schema of workflow files, with the keys that these plugins add."""
    from stretto_yaml.schema import build_schema

    return build_schema(plugins)
