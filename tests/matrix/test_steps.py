import pytest

HEAD = "matrix: {cuda: 12.1, build-type: debug}\n"


@pytest.mark.parametrize(
    ("placeholder", "variable"),
    [
        ("{{ cuda }}", "$MATRIX_CUDA"),
        ("{{cuda}}", "$MATRIX_CUDA"),
        ("${{ matrix.cuda }}", "$MATRIX_CUDA"),
        ("{{ cuda | replace('.', '') }}", "$MATRIX_CUDA"),
        ("{{- build-type -}}", "$MATRIX_BUILD_TYPE"),
        ("{{ build_type }}", "$MATRIX_BUILD_TYPE"),
    ],
)
@pytest.mark.parametrize(
    "step", ["build: |\n  a\n\n  b %s\n", "build: >\n  a\n  c\n  b %s\n", "build:\n- a\n- c\n- b %s"]
)
def test_a_placeholder_names_its_variable_and_line(refusal, step, placeholder, variable):
    message = refusal(HEAD + step % placeholder)
    assert message.startswith("m.yaml:5: steps are not templates")
    assert message.endswith(f"Write {variable} instead.")


@pytest.mark.parametrize("command", ["inspect -f {{.Id}}", "a = {{1,2}};", 'print(f"{{x}}")', "a {{ cuda_home }}"])
def test_other_braces_are_left_alone(load, command):
    assert load(f"{HEAD}build: {command}").steps[0].commands == (command,)


def test_compiles_cuda_and_sanitize_are_read(load):
    plain, given = load("build: a"), load("build: a\nsmoke: b\ncompiles_cuda: False\nsanitize: initcheck")
    assert (plain.compiles_cuda, plain.sanitize) == (True, None)
    assert (given.compiles_cuda, given.sanitize) == (False, "initcheck")


@pytest.mark.parametrize(
    ("key", "said"),
    [
        ("compiles_cuda: maybe", "neither true nor false"),
        ("compiles_cuda: [false]", "neither true nor false"),
        ("compiles_cuda:", "is empty"),
        ("sanitize: memchek", "Did you mean 'memcheck'?"),
        ("sanitize: true", "Use one of 'memcheck'"),
    ],
)
def test_a_wrong_value_of_either_is_refused(refusal, key, said):
    message = refusal(f"build: a\nsmoke: b\n{key}")
    assert message.startswith("m.yaml:3: ") and said in message
