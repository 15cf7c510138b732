"""Which axes the `environment` section reads: in its Jinja values, its template, and what that includes or copies."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

import jinja2
from jinja2 import meta, nodes

from orchestrator.environments import quoting
from orchestrator.environments.jinja import sandbox
from orchestrator.matrix.model import Matrix

_COPY = re.compile(r"^\s*(?:COPY|ADD)\s+(?!--from)(.+)\s\S+\s*$", re.MULTILINE | re.IGNORECASE)
_JINJA_COMMENT = re.compile(r"\{#.*?#\}", re.DOTALL)
_COMMENT_LINE = re.compile(r"^[ \t]*#(?!define)(?!.*\{%).*", re.MULTILINE)
_LARGEST_SCRIPT = 1 << 20


def axes_named(matrix: Matrix, axes: Collection[str]) -> set[str]:
    """Those of the axes that Jinja reads."""
    section = matrix.environment
    entries = (*section.apt, *section.yum, *section.conda, *section.pip, *section.env.values())
    texts = [entry.text for entry in entries if "{" in entry.text]
    texts += [_COMMENT_LINE.sub("", text) for text in _templates(matrix)]
    named: set[str] = set()
    for text in texts:
        try:
            tree = _parse(text)
            variables = meta.find_undeclared_variables(tree)
        except jinja2.TemplateError:  # rendering reports it, with its place
            return set(axes)
        keys = _keys_of_axes(tree)
        named.update(axis for axis in axes if axis.replace("-", "_") in variables or keys is None or axis in keys)
    return named


def template_texts(matrix: Matrix) -> Iterator[bytes]:
    """The user's templates, and the files that they copy into the image. A step may run any of them."""
    if not matrix.environment.template:
        return
    folder = Path(matrix.environment.template.text).parent
    for text in _templates(matrix):
        yield _JINJA_COMMENT.sub("", text).encode()
        for word in re.findall(r"""[^\s"',\[\]]+""", " ".join(_COPY.findall(text))):
            with suppress(OSError, ValueError, NotImplementedError):  # the build reports what cannot be copied
                yield from _scripts(folder, word)


def _scripts(folder: Path, pattern: str) -> Iterator[bytes]:
    for copied in [folder] if Path(pattern) == Path() else folder.glob(pattern):
        for path in (copied, *copied.rglob("*")):
            if path.is_file() and path.stat().st_size <= _LARGEST_SCRIPT and path.suffix not in (".yaml", ".md"):
                yield path.read_bytes()


def _templates(matrix: Matrix) -> Iterator[str]:
    """The text of the user's template, and of those beside it that it names."""
    if not matrix.environment.template:
        return
    first = Path(matrix.environment.template.text)
    paths = [first]
    for path in paths:
        with suppress(OSError, UnicodeDecodeError, jinja2.TemplateError):
            text = path.read_text(encoding="utf-8-sig")
            yield text
            for name in meta.find_referenced_templates(_parse(text)):
                # A name that is computed may be that of any template.
                others = [first.parent / name] if name else sorted(first.parent.glob(f"*{first.suffix}"))
                paths += [other for other in others if other not in paths and other.is_file()]


def _parse(text: str) -> nodes.Template:
    environment = sandbox()
    quoting.install(environment)
    return environment.parse(text)


def _keys_of_axes(tree: nodes.Template) -> set[object] | None:
    """The keys that are looked up in `axes`, or None if it is used as a whole."""

    def is_axes(node: nodes.Node) -> bool:
        return isinstance(node, nodes.Name) and node.name == "axes"

    keys: list[nodes.Node] = [node.arg for node in tree.find_all(nodes.Getitem) if is_axes(node.node)]
    for call in tree.find_all(nodes.Call):
        if isinstance(call.node, nodes.Getattr) and call.node.attr == "get" and is_axes(call.node.node):
            keys += call.args[:1]
    for attribute in tree.find_all(nodes.Getattr):
        if is_axes(attribute.node) and attribute.attr not in ("get", "items", "keys", "values"):
            keys.append(nodes.Const(attribute.attr))
    keys += [test.expr for test in tree.find_all(nodes.Compare) if is_axes(test.ops[0].expr)]
    constants = [key.value for key in keys if isinstance(key, nodes.Const)]
    return set(constants) if len(constants) == sum(map(is_axes, tree.find_all(nodes.Name))) else None
