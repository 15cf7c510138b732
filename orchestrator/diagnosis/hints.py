"""The hint for a cause: its rule's, or advice from the catalog about the target or the symbol that it names."""

import re
from typing import TYPE_CHECKING

from orchestrator.catalog.versions import Sm, parts
from orchestrator.diagnosis.clues import Clue
from orchestrator.errors import Category

if TYPE_CHECKING:
    from orchestrator.catalog.model import Catalog, Symbol

_PYBIND11 = (
    "nvcc often cannot compile pybind11's headers. Keep `torch/extension.h` and pybind11 out of `.cu` files: "
    "bind in a `.cpp` file, and give the kernels `ATen/ATen.h`."
)
_TARGET = re.compile(r"(?:compute|sm)_\d+[af]?|(?<=arch \()\d+\.\d[af]?")
_ABSENT = re.compile(
    r"not (?:a member|declared|been declared|found|name a type)|no (?:member|type|attribute|module|such file)"
    r"|undefined|undeclared|unknown type|cannot (?:import|open)",
    re.I,
)


def hint_for(clue: Clue, *, saw_nvcc: bool) -> str:
    text, category = clue.line.text, clue.rule.category
    if category is Category.UNSUPPORTED_ARCH:
        return _about_target(text) or clue.rule.hint
    # A log need not show the command, and only the code that nvcc hands to GCC has this fault.
    by_nvcc = saw_nvcc or "expected template-name before" in text
    if category is Category.COMPILE_ERROR and by_nvcc and "pybind11/" in (clue.file or ""):
        # A failed static assertion is pybind11's own objection to its caller.
        return clue.rule.hint if "static assert" in text else _PYBIND11
    if not clue.rule.is_fault and _ABSENT.search(text):
        return _about_symbol(text.replace(clue.file or "", "", 1)) or clue.rule.hint
    return clue.rule.hint


def _catalog() -> "Catalog":
    from orchestrator.catalog.load import load_catalog

    return load_catalog()


def _about_target(text: str) -> str | None:
    named = _TARGET.search(text)
    sm = Sm.parse(named[0]) if named else None
    row = _catalog().architecture(sm) if sm else None
    if not (sm and row) or ".target" in text:
        return None
    limits = [f"{end} in CUDA {version}" for end, version in (("first", row.first), ("last", row.last)) if version]
    remedy = "Use a torch that was built for it" if "Unknown CUDA arch" in text else "Use such a `cuda`"
    return f"sm_{sm.digits} is supported {' and '.join(limits)}. {remedy}, or choose another `sm`."


def _about_symbol(text: str) -> str | None:
    catalog = _catalog()
    for name, row in catalog.symbols.items():
        if row.beside in text and re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text):
            return f"`{name}` {_history(row, catalog)}. {row.advice}".strip()
    return None


def _history(row: "Symbol", catalog: "Catalog") -> str:
    def release(version: str) -> str:
        having = (name for name, pack in catalog.jetpack.items() if parts(pack.tensorrt or "") >= parts(version))
        first = min(having, key=parts, default=None) if row.library == "TensorRT" else None
        return f"{row.library} {version}" + (f" (JetPack {first})" if first else "")

    events = {"arrived": row.added, "was removed": row.removed}
    told = [f"{event} in {release(version)}" for event, version in events.items() if version]
    return " and ".join(told) or f"belongs to {row.library}"
