"""A YAML file that can say where each of its values is."""

from dataclasses import dataclass
from pathlib import Path

from orchestrator.errors import InputError
from orchestrator.matrix.decoding import read_text
from orchestrator.matrix.nodes import Join, Node, parse
from orchestrator.matrix.wording import fault

# The keys and list positions that lead from the top of the file to a value.
Route = tuple[str | int, ...]


@dataclass(frozen=True)
class Document:
    path: Path
    text: str
    root: Node

    @classmethod
    def read(cls, path: Path) -> "Document":
        text = read_text(path)
        return cls(path, text, parse(text, str(path)))

    def data(self) -> object:
        """The content as texts, lists and dicts, less the top-level `x-` keys that only hold anchors."""
        if isinstance(self.root.value, dict):
            return {key: node.plain() for key, node in self.root.value.items() if not key.startswith("x-")}
        return self.root.plain()

    def where(self, route: Route) -> str:
        return f"{self.path}:{self._line(route)}"

    def where_inside(self, route: Route, fragment: str) -> str:
        """The place of a fragment of a text that may span many lines."""
        start = self._line(route)
        lines = enumerate(self.text.splitlines()[start - 1 :], start)
        return f"{self.path}:{next((number for number, line in lines if fragment in line), start)}"

    def fault(self, route: Route, message: str) -> InputError:
        return fault(self.where(route), message)

    def joins(self, route: Route) -> tuple[Join, ...]:
        return self._find(route)[0].joins

    def _line(self, route: Route) -> int:
        return self._find(route)[1]

    def _find(self, route: Route) -> tuple[Node, int]:
        """The last key or item on the route that exists, and its line. A lone value is its own item 0."""
        node, line = self.root, self.root.line
        for step in route:
            if isinstance(step, int):
                node = node.value[step] if isinstance(node.value, list) else node
                line = node.line
            elif isinstance(node.value, dict) and step in node.value:
                node, line = node.value[step], node.key_lines[step]
        return node, line
