"""What TAKT's own `config.yaml` files add to a workflow: a language, quality gates and permission modes."""

from pathlib import Path
from typing import Any

from attrs import evolve, field, frozen

from stretto import Project, structure, warn
from stretto_takt.dialect import READ_ONLY, Gate, Mode, Providers, StepFile, read


@frozen
class Gates:
    quality_gates: tuple[str | Gate, ...] = ()


@frozen
class Overrides(Gates):
    quality_gates_edit_only: bool = False
    steps: dict[str, Gates] = field(factory=dict)
    personas: dict[str, Gates] = field(factory=dict)


@frozen
class Profile:
    default_permission_mode: Mode | None = None
    step_permission_overrides: dict[str, Mode] = field(factory=dict)


class Config:
    def __init__(self, project: Project) -> None:
        self.values: dict[str, Any] = {}
        self._overrides: list[Overrides] = []
        self._profiles: list[dict[str, Profile]] = []
        for file in dict.fromkeys(folder / ".takt/config.yaml" for folder in (project.root, Path.home())):
            if file.is_file() and isinstance(given := project.catalog.document(file), dict):
                self.values = given | self.values
                overrides = given.get("workflow_overrides") or given.get("piece_overrides") or {}
                self._overrides.append(read(overrides, Overrides, str(file)))
                profiles = structure(given.get("provider_profiles") or {}, dict[str, Any], str(file))
                self._profiles.append({name: read(one, Profile, str(file)) for name, one in profiles.items()})
                if "allowed_tools" in str(given):
                    warn(f"{file}: allowed_tools is not applied from here. Move it into the workflow.")

    def applied(self, step: StepFile, workflow: Providers) -> StepFile:
        """A mode can only take editing away here, and not from a step that requires it."""
        gates = list(step.quality_gates)
        for one in self._overrides:
            general = one if step.edit or not one.quality_gates_edit_only else None
            for found in filter(None, [general, one.steps.get(step.name), one.personas.get(step.persona)]):
                gates += found.quality_gates
        provider = Providers(provider=step.provider or workflow.provider or self.values.get("provider")).provider_name
        profiles = [one[provider] for one in self._profiles if provider in one]
        modes = [one.step_permission_overrides.get(step.name) for one in profiles]
        mode = next(filter(None, [*modes, *(one.default_permission_mode for one in profiles)]), None)
        barred = mode in READ_ONLY and step.required_permission_mode in (None, *READ_ONLY)
        return evolve(step, quality_gates=tuple(dict.fromkeys(gates)), edit=False if barred else step.edit)
