"""An axis of the user's own must be read by something, or its cells would claim what was never tried."""

import textwrap

import pytest

from orchestrator import api
from orchestrator.axes.registry import AXES
from orchestrator.errors import InputError
from orchestrator.execution.axis_usage import check_axes_are_used, check_axes_are_used_offline
from orchestrator.execution.request import RunOptions, open_context
from orchestrator.store.results import Results

AXIS = "matrix:\n  opt-level: [1, 2]\n"


@pytest.fixture
def problem(local):
    """What `plan` refuses a matrix for, given these files beside it. Empty if it is accepted with no warning."""

    def check(text, files=None):
        for name, content in (files or {}).items():
            local.write(name, content)
        (local.folder / "m.yaml").write_text(textwrap.dedent(text))
        try:
            assert not check_axes_are_used_offline(api.load(local.folder / "m.yaml"), local.folder / "results")
        except InputError as error:
            return str(error).replace(f"{local.folder}/", "")
        return ""

    return check


@pytest.mark.parametrize(
    ("axis", "remedy"),
    [
        ("python-version", "Did you mean 'python'?"),
        ("cuda_version", "Did you mean 'cuda'?"),
        ("pytorch", "Did you mean 'torch'?"),
        ("cdua", "Did you mean 'cuda'?"),
        ("os", "the axis 'image'"),
        ("msvc", "with 'gcc'"),
        ("clang-version", "Did you mean 'clang'?"),
        ("cuda_arch", "The axis 'sm'"),
        ("check", "move it to the top level"),
        ("timeout", "move it to the top level"),
        ("pip", "move it under 'environment'"),
        ("flavour", "Use $MATRIX_FLAVOUR in a step"),
    ],
)
def test_the_refusal_has_the_line_and_a_remedy(problem, axis, remedy):
    message = problem(f"build: make\nmatrix:\n  gcc: 12\n  {axis}:\n  - 1")
    assert message.startswith(f"m.yaml:4: nothing reads the axis '{axis}'") and remedy in message


@pytest.mark.parametrize("axis", AXES)
def test_each_registered_axis_is_suggested(problem, axis):
    assert f"Did you mean '{axis}'?" in problem(f"build: make\nmatrix: {{{axis}-version: 1}}")


def test_every_unread_axis_is_named_at_once(problem):
    lines = problem("build: echo $MATRIX_B\nmatrix:\n  a: 1\n  b: 1\n  include: {c: 1}").splitlines()
    assert [line[:36] for line in lines] == [
        f"m.yaml:{n}: nothing reads the axis '{a}'" for n, a in ((3, "a"), (5, "c"))
    ]


@pytest.mark.parametrize(
    ("rest", "is_read"),
    [
        ("build: make O=$MATRIX_OPT_LEVEL", True),
        ("build: make\nsmoke: ': ${MATRIX_OPT_LEVEL:-0}'", True),
        ("build: printenv MATRIX_OPT_LEVEL", True),
        ("build: echo $((MATRIX_OPT_LEVEL + 1))", True),
        ('build: |\n  echo "a # $MATRIX_OPT_LEVEL"', True),
        ("build: |\n  cat > a.h <<END\n  #define LEVEL $MATRIX_OPT_LEVEL\n  END", True),
        ("build: |\n  make # $MATRIX_OPT_LEVEL", False),
        ("build: |\n  # don't use $MATRIX_OPT_LEVEL\n  echo 'a'", False),
        ("build: MATRIX_OPT_LEVEL=3 make", False),
        ("build: cc -DMATRIX_OPT_LEVEL a.c $MY_MATRIX_OPT_LEVEL", False),
        ("build: make\nenvironment: {env: {O: '{{ opt_level }}'}}", True),
        ("build: make\nenvironment: {pip: \"{{ 'a' if axes['opt-level'] == '1' }}\"}", True),
        ("build: make\nenvironment: {env: {O: \"{{ axes.get('opt-level') }}\"}}", True),
        ("build: make\nenvironment: {env: {O: '{{ axes.values() | join }}'}}", True),
        ("build: make\nenvironment: {env: {O: \"{{ axes.get('sm', 'opt_level') }}\"}}", False),
        ("build: make\nenvironment: {env: {opt_level: 'opt_level {# opt_level #}'}}", False),
        ("build: make\nenvironment: {env: {O: $MATRIX_OPT_LEVEL}}", False),
        ("build: eval $RUN\nenvironment: {env: {RUN: make O=$MATRIX_OPT_LEVEL}}", True),
        ("build: make\nknown_failures: {when: {opt-level: 1}}", False),
    ],
)
def test_what_reads_an_axis_in_the_matrix_file(problem, rest, is_read):
    assert ("nothing reads the axis 'opt-level'" not in problem(AXIS + rest)) == is_read


@pytest.mark.parametrize(
    ("name", "content", "is_read"),
    [
        ("Makefile", "FLAGS = -O$(MATRIX_OPT_LEVEL)", True),
        ("ci/build.sh", 'case $1 in *) cc "-O${MATRIX_OPT_LEVEL}" ;; esac', True),
        ("CMakeLists.txt", "set(O $ENV{MATRIX_OPT_LEVEL})", True),
        ("setup.py", "level = os.environ['MATRIX_OPT_LEVEL']", True),
        ("a.cu", '#define LEVEL getenv("MATRIX_OPT_LEVEL")', True),
        ("a.cu", "#define MATRIX_OPT_LEVEL 3\nint a = f(MATRIX_OPT_LEVEL);", False),
        ("a.cu", '// getenv("MATRIX_OPT_LEVEL")', False),
        ("build.sh", "make # with $MATRIX_OPT_LEVEL, one day", False),
        ("build.sh", "make $MATRIX_OPT_LEVELS; MATRIX_OPT_LEVEL=1", False),
        ("README.md", "Set $MATRIX_OPT_LEVEL.", False),
        ("other.yaml", AXIS + "build: make $MATRIX_OPT_LEVEL", False),
        (".github/workflows/ci.yml", "run: make $MATRIX_OPT_LEVEL", False),
    ],
)
def test_what_reads_an_axis_in_the_source(problem, name, content, is_read):
    text = AXIS + "source: {path: .}\nbuild: make\nx-unused: make $MATRIX_OPT_LEVEL"
    assert (not problem(text, {name: content})) == is_read


def test_only_files_that_are_copied_count(problem):
    files = {"build.sh": "echo $MATRIX_OPT_LEVEL", "src/a.c": ""}
    assert not problem(AXIS + "files: build.sh\nbuild: sh build.sh", files)
    assert "nothing reads" in problem(AXIS + "source: {path: ., paths: src}\nbuild: make")


@pytest.mark.parametrize(
    ("template", "is_read"),
    [
        ("FROM a\nENV O={{ opt_level }}", True),
        ("FROM a\n{% include 'part.j2' %}", True),
        ("FROM a\nCOPY tools /usr/bin", True),
        ("FROM a\n# {{ opt_level }}\n{# $MATRIX_OPT_LEVEL #}\nRUN echo opt_level", False),
    ],
)
def test_what_reads_an_axis_in_a_template(problem, template, is_read):
    files = {"t.j2": template, "part.j2": "ENV O={{ opt_level }}", "tools/build": "echo $MATRIX_OPT_LEVEL"}
    assert (not problem(AXIS + "environment: {template: t.j2}\nbuild: build", files)) == is_read


def test_a_variable_may_come_from_a_file_that_the_step_sources(problem):
    text = "files: env.sh\nbuild: . ./env.sh; echo $MATRIX_SHORT"
    assert not problem(text, {"env.sh": "export MATRIX_SHORT=1"})
    assert problem(text, {"env.sh": "export OTHER=1"}).startswith("m.yaml:2: no axis gives $MATRIX_SHORT")


def test_one_commit_that_reads_the_axis_is_enough(local):
    old = local.commit({"build.sh": "echo $MATRIX_OPT"})
    local.commit({"build.sh": "true"})

    def check(axes, only=(), ends=()):
        local.matrix(source={"git": "repo"}, matrix={"opt": [1, 2], **axes}, build="sh build.sh")
        context = open_context(api.load(local.folder / "m.yaml", only), Results(local.folder / "results"), RunOptions())
        check_axes_are_used(context, pytest.fail, ends)

    check({"commit": ["main", old]})
    check({"commit": ["main", old]}, only=["commit=main"])
    check({}, ends=[("commit", "main"), ("commit", old)])
    with pytest.raises(InputError, match="nothing reads the axis 'opt'"):
        check({"commit": ["no-such-ref", "main"]})


def test_plan_warns_where_it_cannot_see_the_source_and_run_looks(local):
    local.commit({"build.sh": "echo $MATRIX_READ"})
    url = (local.folder / "repo").as_uri()
    local.matrix(source={"git": url}, matrix={"read": 1, "unread": 1}, build="sh build.sh")
    planned = local.command("plan", "m.yaml", "--json")
    assert planned.code == 0 and ["the source was not seen" in text for text in planned.cell["warnings"]] == [True] * 2

    refused = local.run()
    assert refused.code == 2 and "'unread'" in refused.stderr and "'read'" not in refused.stderr
    assert not list(local.folder.glob("results/*/*"))
    assert local.run(source={"git": url}, matrix={"read": 1}, build="sh build.sh").cell["status"] == "pass"


def test_a_source_that_cannot_be_fetched_is_each_cell_s_error(local):
    result = local.run(source={"git": (local.folder / "none").as_uri()}, matrix={"opt": [1, 2]}, build="make")
    assert (result.code, [cell["status"] for cell in result.cells]) == (3, ["error", "error"])


def test_the_api_refuses_as_the_commands_do(local):
    local.matrix(matrix={"opt": [1, 2]}, build="true")
    file, options = local.folder / "m.yaml", {"results": local.folder / "results", "runtime": "local"}
    with pytest.raises(InputError, match="nothing reads the axis 'opt'"):
        api.run(file, **options)
    with pytest.raises(InputError, match="nothing reads the axis 'opt'"):
        api.bisect(file, "1", "2", axis="opt", **options)
    local.matrix(build="true")
    with pytest.raises(InputError, match="only a 'smoke' step uses one"):
        api.run(file, require_gpu=True, **options)
