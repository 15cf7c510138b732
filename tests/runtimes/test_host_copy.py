"""On the local runtime, a cell has the host's Python packages but not the host's own copy of its project."""

import os
import subprocess
import sys


def install(site, name, files, *, command=None):
    """As pip would."""
    records = {**files, f"{name}-1.0.dist-info/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n"}
    if command:
        records[f"../../../bin/{command}"] = "#!/bin/sh\necho the host\n"
    records[f"{name}-1.0.dist-info/RECORD"] = "".join(f"{path},,\n" for path in records)
    for path, text in records.items():
        (site / path).parent.mkdir(parents=True, exist_ok=True)
        (site / path).write_text(text)
        (site / path).chmod(0o755)


def test_each_kind_of_copy_is_hidden_and_the_dependencies_stay(local):
    host = local.folder / "host"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", host], check=True)
    site = next(host.glob("lib/*/site-packages"))
    local.env["PATH"] = f"{host}/bin:{os.environ['PATH']}"
    install(site, "fast_ops", {"fastops_impl.py": "", "company/fast/__init__.py": ""}, command="fast-info")
    install(site, "dynamic", {"dynamic.pth": f"{local.folder}/clone/src\n"})
    install(site, "needed", {"needed/__init__.py": "", "company/base/__init__.py": "", "tests/__init__.py": ""})
    install(site, "tool", {}, command="tool")
    for module in ("clone/src/kernels/__init__", "by-hand/extra_cuda", "other/helper", f"{site}/loose", f"{site}/cv"):
        local.write(f"{module}.py", "")
    local.write(f"{site}/mine.pth", f"{local.folder}/by-hand\n{local.folder}/other\n")

    local.write("p/pyproject.toml", '[project]\nversion = "1"\nname = "Fast-Ops"\ndependencies = ["needed"]\n')
    local.write("p/src/kernels/__init__.py", "")
    local.write("p/Makefile", "extra_cuda: ; true\n")
    local.write("p/tests/__init__.py", "import cv, helper\nimport extra_cuda\n")
    hidden = ("fastops_impl", "company.fast", "kernels", "extra_cuda", "loose")
    result = local.run(
        source={"path": "p"},
        build=[
            "python -c 'import needed, company.base, cv, helper' && tool",
            *(f"! python -c 'import {module}'" for module in hidden),
            "! python -c \"from importlib.metadata import version; version('fast_ops')\"",
            "! fast-info",
            'cp -r src/kernels "$VIRTUAL_ENV"/lib/*/site-packages',
        ],
        check="python -c 'import kernels, sys; assert kernels.__file__.startswith(sys.prefix)'",
    )
    assert result.verdicts == [("pass", None)], result.log()
