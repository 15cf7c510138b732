import pytest

from orchestrator.environments.dockerfile import instructions, words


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


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("COPY --chown=1:1 $A 'c d' /to/", ["a b", "c d"]),
        ('ADD ["${A}", "https://example.invalid/x", "/to/"]', ["a b"]),
        ("COPY --chown=1 --from=maker x /to/", []),
        ("COPY x--from=y /to/", ["x--from=y"]),
        ("RUN cp a b", []),
    ],
)
def test_only_files_of_the_context_are_sources(line, expected):
    assert instructions(line)[0].sources({"A": "a b"}) == expected


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("ARG B=$A GIVEN UNSET EMPTY=", {"B": "a b", "GIVEN": "1", "EMPTY": ""}),
        ("ARG GIVEN=2", {"GIVEN": "2"}),
        ('ENV B="$A" C=d', {"B": "a b", "C": "d"}),
        ("ENV B $A c=d", {"B": "a b c=d"}),
    ],
)
def test_arg_and_env_assign_as_in_docker(line, expected):
    assert instructions(line)[0].assignments({"A": "a b"}, {"GIVEN": "1"}) == expected
