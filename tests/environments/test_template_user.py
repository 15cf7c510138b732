"""The toolchain is set up as root, and the steps still run as the user whom a template chose."""

import pytest

BASE = "FROM debian\nUSER builder\n"


def users(job):
    lines = job.recipe.dockerfile.splitlines()
    return [line.split()[1] for line in lines if line.startswith(("USER", "RUN"))]


@pytest.mark.parametrize(
    "template", [BASE, f'{{% extends "base.Dockerfile.j2" %}}{{% block base %}}\n{BASE}{{% endblock %}}']
)
def test_a_templates_user_is_put_back(jobs, template):
    (job,) = jobs("matrix: {cuda: 12.4}\nenvironment: {template: t.j2}", template)
    assert users(job) == ["builder", "root", "sh", "builder"]


def test_only_an_image_may_have_a_user_that_is_not_root(jobs):
    assert users(*jobs("matrix: {cuda: 12.4, image: debian}")) == ["root", "sh"]
    assert users(*jobs("matrix: {cuda: 12.4}")) == ["sh"]
