"""The shell scripts that Dockerfiles call."""

import re

from orchestrator.environments import mirrors
from orchestrator.environments.scripts import shipped_scripts

COPY = "COPY cudamatrix-packages.sh /opt/cudamatrix/packages.sh\n"
OWN = "environment: {template: t.j2}"


def test_a_dockerfile_holds_calls_and_no_functions(jobs):
    (job,) = jobs("matrix: {image: 'nvidia/cuda:12.4.1-devel-ubuntu22.04', tensorrt: 10.1}\nenvironment: {apt: [g++]}")
    assert job.recipe.dockerfile.endswith(
        f"{COPY}RUN sh /opt/cudamatrix/packages.sh apt g++\n"
        "COPY cudamatrix-tensorrt.sh /opt/cudamatrix/tensorrt.sh\nRUN sh /opt/cudamatrix/tensorrt.sh apt 10.1 12.4\n"
    )


def test_a_script_is_copied_once_in_each_stage_that_calls_it(jobs):
    install = 'RUN true \\\n && {{ apt.install(["make"]) }}\n'
    template = (
        f'{{% import "cudamatrix/apt.j2" as apt with context %}}FROM a\n{install}{install}FROM b\nFROM c\n{install}'
    )
    (job,) = jobs(OWN, template)
    run = "RUN true \\\n && sh /opt/cudamatrix/packages.sh apt make\n"
    assert job.recipe.dockerfile == f"FROM a\n{COPY}{run}{run}FROM b\nFROM c\n{COPY}{run}"


def test_tensorrt_has_its_scripts_where_a_template_replaces_the_system_block(jobs):
    template = '{% extends "base.Dockerfile.j2" %}{% block system %}{% endblock %}'
    (job,) = jobs(f"matrix: {{image: 'nvidia/cuda:12.4.1-devel-ubuntu22.04', tensorrt: 10.1}}\n{OWN}", template)
    assert f"{COPY}COPY cudamatrix-tensorrt.sh " in job.recipe.dockerfile


def test_the_scripts_know_the_same_servers_as_the_package():
    text = "".join(path.read_text() for path in shipped_scripts().values())
    named = set(re.findall(r"\$\{(CUDAMATRIX_\w+):-(http[^}]*)\}", text))
    assert named
    assert named <= mirrors.DEFAULTS.items()
