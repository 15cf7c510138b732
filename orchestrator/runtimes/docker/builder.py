"""Builds a recipe's Dockerfile one layer at a time.

Each RUN is a container of ours, which has a deadline and borrows the caller's settings. Everything else goes to
the engine's builder, each ADD or COPY on its own so that a toolchain is sent to the engine only once.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from orchestrator.environments.dockerfile import BadWord, Instruction, expand, instructions
from orchestrator.environments.recipe import TARGET_ARGUMENT, Recipe
from orchestrator.errors import InfrastructureError
from orchestrator.runtimes.docker.engine import Engine
from orchestrator.runtimes.docker.images import Images
from orchestrator.runtimes.docker.inputs import Inputs
from orchestrator.runtimes.docker.layers import Layers
from orchestrator.support.activity import Activity


@dataclass
class _Stage:
    image: str = "scratch"
    shell: Sequence[str] = ("/bin/sh", "-c")
    arguments: dict[str, str] = field(default_factory=dict)
    declarations: list[Instruction] = field(default_factory=list)


class Build:
    """One recipe's build."""

    def __init__(
        self, engine: Engine, images: Images, layers: Layers, inputs: Inputs, recipe: Recipe, activity: Activity
    ) -> None:
        self._engine, self._images, self._layers, self._inputs = engine, images, layers, inputs
        self._recipe, self._activity = recipe, activity
        self._stages: dict[str, _Stage] = {}
        self._preamble = self._stage = _Stage()

    def base(self) -> str:
        """The first image of the last stage: enough to run a shell in."""
        groups = list(_groups(instructions(self._recipe.dockerfile)))
        start = max(index for index, group in enumerate(groups) if group[0].keyword == "FROM")
        for index, group in enumerate(groups):
            self._apply(group)
            if index >= start and self._stage.image != "scratch":
                break
        return self._stage.image

    def whole(self) -> str:
        for group in _groups(instructions(self._recipe.dockerfile)):
            self._apply(group)
        if self._stage.image == "scratch":
            raise InfrastructureError(
                "The Dockerfile makes an empty image.", hint="Start it FROM an image with a shell."
            )
        return self._stage.image

    def _apply(self, group: Sequence[Instruction]) -> None:
        self._activity.cancellation.check()
        try:
            self._carry_out(group)
        except BadWord as error:
            raise InfrastructureError(f"The Dockerfile's `{group[0]}` cannot be read.", hint=str(error)) from None

    def _carry_out(self, group: Sequence[Instruction]) -> None:
        stage, first = self._stage, group[0]
        if first.keyword == "FROM":
            self._start_stage(first)
        elif first.keyword == "ARG":
            self._declare(first)
        elif first.keyword == "RUN":
            command = first.json_form or [*stage.shell, first.value]
            defined = self._variables() if stage.arguments else {}
            arguments = {name: value for name, value in stage.arguments.items() if name not in defined}
            stage.image = self._layers.after(stage.image, command, arguments, self._activity)
        else:
            self._hand_to_builder(group)

    def _start_stage(self, instruction: Instruction) -> None:
        names = instruction.base(self._preamble.arguments)
        earlier = self._stages.get(names[0].lower())
        self._stage = stage = _Stage(self._image_named(names[0]))
        if earlier:
            stage.shell = earlier.shell
        elif stage.image != "scratch":
            stage.shell = self._config().get("Shell") or stage.shell
        self._stages[str(len(set(map(id, self._stages.values()))))] = stage
        if len(names) == 3:
            self._stages[names[2].lower()] = stage

    def _image_named(self, name: str) -> str:
        if stage := self._stages.get(name.lower()):
            return stage.image
        return name if name == "scratch" else self._images.resolve(name, self._activity)

    def _declare(self, instruction: Instruction) -> None:
        stage = self._stage
        for name, value in instruction.assignments(stage.arguments | self._variables(), self._given).items():
            stage.arguments[name] = value
            stage.declarations.append(Instruction("ARG", f"{name}='" + value.replace("'", "'\"'\"'") + "'"))

    @property
    def _given(self) -> dict[str, str]:
        apex = self._recipe.apex
        return self._preamble.arguments | ({TARGET_ARGUMENT: apex.target} if apex else {})

    def _hand_to_builder(self, group: Sequence[Instruction]) -> None:
        stage, first, inputs = self._stage, group[0], []
        if first.keyword in ("ADD", "COPY"):
            known = stage.arguments | self._variables()
            inputs = [
                self._inputs.find(name, self._recipe, stage.image, self._activity) for name in first.sources(known)
            ]
            if first.origin is not None:
                if not (origin := expand(first.origin, known)):
                    raise BadWord("--from names nothing. Name a stage or an image, or give its ARG a value.")
                image = self._image_named(origin)
                first = Instruction(first.keyword, first.value.replace(f"--from={first.origin}", f"--from={image}", 1))
        lines = list(map(str, [*stage.declarations, first, *group[1:]]))
        stage.image = self._layers.built(stage.image, lines, inputs, self._activity)
        for instruction in group:
            if instruction.keyword == "SHELL":
                stage.shell = instruction.json_form or stage.shell

    def _config(self) -> dict[str, list[str]]:
        image = None if self._stage.image == "scratch" else self._engine.image(self._stage.image)
        return (image or {}).get("Config") or {}

    def _variables(self) -> dict[str, str]:
        return {name: value for name, _, value in (each.partition("=") for each in self._config().get("Env") or [])}


def _groups(parsed: Sequence[Instruction]) -> Iterator[list[Instruction]]:
    """Instructions that only change an image's settings go together, and the others stand alone."""
    alone = ("FROM", "ARG", "RUN", "ADD", "COPY")
    group: list[Instruction] = []
    for instruction in parsed:
        if group and (instruction.keyword in alone or group[0].keyword in alone):
            yield group
            group = []
        group.append(instruction)
    yield group
