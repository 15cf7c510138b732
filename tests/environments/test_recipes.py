import pytest

from orchestrator.errors import InputError


def test_an_image_alone_is_not_built_on(jobs):
    (job,) = jobs("matrix: {image: debian:12}\nenvironment: {env: {A: b}}")
    assert (job.recipe.dockerfile, job.variables["A"]) == ("FROM debian:12\n", "b")


def test_versions_compare_as_versions_and_an_empty_entry_is_dropped(jobs):
    pip = """["{{ 'new' if lib is version('>=2.9') }}", "{{ 'exact' if lib is version('2.1') }}", "numpy <2"]"""
    planned = jobs(f"matrix: {{lib: [2.1.3, 2.10]}}\nenvironment: {{pip: {pip}}}")
    assert [job.recipe.pip for job in planned] == [("exact", "numpy <2"), ("new", "numpy <2")]
    assert planned[0].recipe.dockerfile.endswith(" exact 'numpy <2'\n")


def test_spellings_of_cuda_and_a_toolkit_that_conda_forge_lacks(jobs):
    planned = jobs("matrix: {cuda: [cu121, v12.4, 11.8]}")
    assert [job.recipe.toolchain.cuda for job in planned] == ["12.1", "12.4", None]
    assert [bool(job.recipe.image) for job in planned] == [False, False, True]


def test_a_self_contained_template_keeps_the_axes_that_it_reads(jobs):
    (job,) = jobs("matrix: {cuda: 11.8, gcc: 11}\nenvironment: {template: t.j2}", "FROM my/cuda:{{ cuda }}")
    assert (job.skip, job.recipe.toolchain.cuda, job.recipe.toolchain.gcc) == (None, None, "11")
    assert job.recipe.dockerfile.startswith("FROM my/cuda:11.8\nENV ")


OWN = "environment: {template: t.j2}"


@pytest.mark.parametrize(
    ("text", "template", "message"),
    [
        ("matrix:\n  gcc: [new]", None, r"m.yaml:2: gcc 'new' is not a version"),
        ("matrix:\n  cuda: [12.1.105]", None, r"m.yaml:2: .* Write 12.1.1"),
        ("matrix:\n  sm: [ampere]", None, r"m.yaml:2: sm 'ampere'"),
        ("matrix:\n  image: ['a b']", None, r"m.yaml:2: image 'a b'"),
        ("matrix:\n  url: ['https://me:secret@example.org']", None, r"m.yaml:2: a value of url holds a password"),
        ("environment:\n  apt: [make]", None, r"m.yaml:2: `apt` needs an `image`"),
        ("environment:\n  env: {PATH: '/x:$PATH'}", None, r"m.yaml:2: \$PATH is not expanded"),
        (
            "matrix: {a: 1, include: [{b: 2}]}\nenvironment:\n  pip: ['x=={{ a }}']",
            None,
            r"m.yaml:3: 'a' is undefined .* b=2",
        ),
        ("environment:\n  pip: ['{{ 1 + }}']", None, r"m.yaml:2: .*Jinja"),
        ("environment:\n  pip: ['{{ axes.__class__.__mro__ }}']", None, r"m.yaml:2: .*unsafe"),
        ("matrix: {p: --user}\nenvironment:\n  pip: ['{{ p }}']", None, r"m.yaml:3: '--user' is an option"),
        (OWN, "FROM a\nRUN {{ absent }}", r"t.j2:2: 'absent' is undefined"),
        (OWN, "FROM a\n{% if %}", r"t.j2:2: "),
        (OWN, '{% extends "nope.j2" %}', r"t.j2:1: there is no template 'nope.j2'"),
        (OWN, "FROM a\nRUN --mount=type=cache,target=/x true", r"t.j2.*needs BuildKit"),
        (OWN, "FROM a\nRUN cat <<'EOF'", r"t.j2.*needs BuildKit"),
        (OWN, "FROM", r"t.j2: FROM has nothing after it"),
        (OWN, "ARG B\nFROM $B", r"t.j2: `FROM \$B` names no image"),
        (OWN, "FROM a:$B", r"t.j2: .*no image name"),
        (OWN, "FROM ${B%x}", r"t.j2: .*not classic syntax"),
        (f"matrix: {{image: a}}\n{OWN}", "# a\nFROM a:1", r"m.yaml:1: image 'a' is not used by .*t.j2"),
        (
            f"matrix: {{image: a}}\n{OWN}",
            '{% extends "base.Dockerfile.j2" %}{% block base %}FROM b\n{% endblock %}',
            "image 'a' is not used",
        ),
        ("environment:\n  pip: [x]\n  env: {A: 'https://me:pw@example.org'}", None, r"m.yaml:3: .*`secrets`"),
        ("matrix: {sm: 90}\nenvironment:\n  env: {CUDAARCHS: 80}", None, r"m.yaml:3: CUDAARCHS"),
        ("matrix: {sm: 90}\nenvironment:\n  env: {TORCH_CUDA_ARCH_LIST: 8.0 9.0}", None, r"m.yaml:3: TORCH"),
        (OWN, "RUN true", r"t.j2:1: there is no base"),
        (f'matrix: {{x: "a\\nRUN evil"}}\n{OWN}', "FROM a\nENV X={{ x | upper }}", r"t.j2:2: .*line break"),
    ],
)
def test_bad_input_names_its_place(jobs, text, template, message):
    with pytest.raises(InputError, match=message):
        jobs(text, template)


@pytest.mark.parametrize(
    ("text", "template"),
    [
        (OWN, "FROM a\nRUN echo $((1 <<N )) $(( ((1)) <<N )) 'a <<B c'"),
        (OWN, "ARG B\nFROM ${B:-a}"),
        (f"matrix: {{image: a}}\n{OWN}", "FROM a"),
        (f"matrix: {{image: a}}\n{OWN}", "FROM {{ axes.image }}-devel"),
        ("matrix: {sm: 90}\nenvironment: {env: {TORCH_CUDA_ARCH_LIST: 9.0+PTX, CUDAARCHS: '75;{{ sm }}'}}", None),
        ("environment: {pip: [x], env: {A: 'ssh://git@example.org'}}", None),
    ],
)
def test_good_input_that_looks_like_bad(jobs, text, template):
    assert jobs(text, template)
