import pytest

from orchestrator.environments.dockerfile import words


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("${A:-x} ${EMPTY:-x} ${NONE:-x} ${EMPTY-x}", ["a b", "x", "x", ""]),
        ("${A:+x} ${EMPTY:+x} ${NONE+x} ${EMPTY+x}", ["x", "", "", "x"]),
        ('"${NONE:-${A}/c d}e"', ["a b/c de"]),
        (r"""'$A' \$A "\$A\n" $""", ["$A", "$A", r"$A\n", "$"]),
    ],
)
def test_variables_expand_as_in_docker(text, expected):
    assert words(text, {"A": "a b", "EMPTY": ""}) == expected
