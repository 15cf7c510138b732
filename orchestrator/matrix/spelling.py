"""The ways in which people write one version. A cell keeps its values as they were typed."""

import re
from functools import lru_cache

from packaging.utils import canonicalize_version

NUMBERS = r"[0-9]{1,9}(?:\.[0-9]{1,9}){0,3}"
SM = r"(?:sm_?|compute_)?([1-9][0-9]?)\.?([0-9])([af]?)"
_AFTER_NAME = r"(?:(?<=[a-z+])(?:[-_ =]|==))?"
_NAMED = rf"{_AFTER_NAME}v?({NUMBERS})"
_L4T = rf"(?:l4t|jp|jetpack)?{_AFTER_NAME}[rv]?([2-9]\d(?:\.\d{{1,2}}){{1,2}})"

# For each axis, patterns and what they stand for. The first that fits decides.
_SPELLINGS = {
    "cuda": ((r"cu(?:da)?([5-9]|[1-9]\d)(\d)", r"\1.\2"), (rf"(?:cu|cuda)?{_NAMED}", r"\1")),
    "gcc": ((rf"(?:gcc|g\+\+)?{_NAMED}", r"\1"),),
    "python": ((r"(?:py|cp|python)([23])(\d{1,2})", r"\1.\2"), (rf"(?:py|python)?{_NAMED}", r"\1")),
    "torch": ((rf"(?:(?:py)?torch)?{_NAMED}((?:(?:a|b|rc|\.post|\.dev)\d+)*(?:\+\w+)?)", r"\1\2"),),
    "tensorrt": ((rf"(?:trt|tensorrt)?{_NAMED}", r"\1"),),
    "jetpack": ((_L4T, r"R\1"), (rf"(?:jp|jetpack)?{_NAMED}", r"\1")),
    "sm": ((SM, r"\1.\2\3"),),
}


def normalize(axis: str, value: str) -> str:
    """`12.1` for `cu121`, and `R35.4.1` for any spelling of that release of L4T. Other texts stay as they are."""
    for pattern, form in _SPELLINGS.get(axis, ()):
        if match := re.fullmatch(pattern, value.strip().lower(), re.ASCII):
            return match.expand(form)
    return value


@lru_cache(maxsize=4096)
def meaning(axis: str, value: str) -> str:
    """A text that two values of an axis share only if they ask for the same thing."""
    if axis == "image":
        name = re.sub(r"^(?:(?:index\.)?docker\.io/)?(?:library/)?", "", value)
        return name.removesuffix(":latest")
    if axis == "gpu":
        return " ".join(re.findall(r"[a-z0-9]+", value.lower()))
    return canonicalize_version(value) if axis == "release" else normalize(axis, value)


def is_l4t(jetpack: str) -> bool:
    return bool(re.fullmatch(_L4T, jetpack.strip().lower(), re.ASCII))


def as_version(axis: str, value: str) -> str:
    """The value in the form that `packaging` compares rightly, if it is a version."""
    text = normalize(axis, value)
    if axis == "sm":  # 9.0a is no alpha of 9.0
        return re.sub(r"(?<=\d)([af])$", r"+\1", text)
    return text.removeprefix("R") if axis == "jetpack" else text
