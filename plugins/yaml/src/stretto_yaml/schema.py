"""The JSON Schema of workflow files, made from the types that read them."""

import json
from typing import Any

import click

from stretto import Agent, Plugins, Step, Transition, Workflow, json_schema
from stretto_yaml.workflows import StepFile, TransitionFile, WorkflowFile


def build_schema(plugins: Plugins) -> dict[str, Any]:
    known: dict[Any, dict[str, Any]] = {
        Agent: {"type": "string"},
        Workflow: {"type": "string"},
        Step: {"$ref": "#/definitions/step"},
        Transition: json_schema(TransitionFile),
    }
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Stretto workflow",
        **_as_read(json_schema(plugins.with_keys(WorkflowFile, Workflow), known)),
        "definitions": {"step": _as_read(json_schema(plugins.with_keys(StepFile, Step), known))},
    }


def _as_read(schema: dict[str, Any]) -> dict[str, Any]:
    """Adds the loader's rules: no unknown keys, and one value may stand for a list."""
    schema = dict(schema)
    if "properties" in schema:
        properties = {key: _as_read(value) for key, value in schema["properties"].items()}
        return schema | {"properties": properties, "additionalProperties": False}
    if "anyOf" in schema:
        return schema | {"anyOf": [_as_read(member) for member in schema["anyOf"]]}
    if "additionalProperties" in schema:
        return schema | {"additionalProperties": _as_read(schema["additionalProperties"])}
    if "items" in schema:
        item = _as_read(schema.pop("items"))
        is_list = {"type": schema.pop("type")}
        # Unlike `anyOf`, this lets an editor point at the faulty item.
        return schema | {"if": is_list, "then": {"items": item}, "else": item}
    return schema


@click.command()
@click.pass_obj
def command(plugins: Plugins) -> None:
    """Print the JSON Schema of workflow files, with the keys of the installed plugins."""
    click.echo(json.dumps(build_schema(plugins), indent=2))
