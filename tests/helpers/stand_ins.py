"""Stand-ins for NVIDIA's images, with the traits that trip up Python builds, and for torch and a project."""

from tests.helpers.index import wheel

SITE = "usr/local/lib/python{}/dist-packages"
PYTHONS = {11: "3.9", 12: "3.11", 13: "3.13"}

# An image's nvcc must agree with its tag. These projects never call it to compile.
NVCC = "#!/bin/sh\necho 'Cuda compilation tools, release {0}, V{0}.1'\n"
NO_WHICH = {"usr/bin/.wh.which": ""}  # in a layer, this name deletes the file

PYPROJECT = """
[build-system]
requires = ["setuptools"]
build-backend = "setuptools.build_meta"

[project]
name = "kernels"
version = "1.0"
license = "MIT"
"""


def torch_wheel(version, cuda):
    """It does what the real one's cpp_extension does to its surroundings: up to 2.1, it takes from pkg_resources."""
    extension = "import setuptools, subprocess\nsubprocess.check_output(['which', 'sh'])\n"
    if version < "2.2":
        extension += "from pkg_resources import packaging\npackaging.version.parse('1')\n"
    files = {
        "torch/__init__.py": "",
        "torch/version.py": f"__version__ = {version!r}\ncuda = {cuda!r}\n",
        "torch/utils/__init__.py": "",
        "torch/utils/cpp_extension.py": extension,
    }
    return wheel("torch", version, files)


def installed(release, name, version, files):
    """The files of a package that pip has put into an image."""
    info = f"{name}-{version}.dist-info"
    files = files | {f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"}
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
    return {f"{SITE.format(PYTHONS[release])}/{path}": text for path, text in files.items()}


def like_ngc(release):
    """The files and variables of an image with a torch of its own, a package compiled against it, and pins on both."""
    version = "2.7.0a0+nv25.3"
    files = {
        **installed(release, "torch", version, {"torch/version.py": f"__version__ = {version!r}\n"}),
        **installed(release, "torchvision", "0.22", {"torchvision/_C.so": "libc10.so"}),
        **installed(release, "bystander", "1.0", {"bystander/_C.so": "libc.so"}),
        "etc/pip/constraint.txt": f"torch=={version}\npackaging==23.2\n",
        "usr/local/bin/images-own-pytest": "#!/usr/bin/python3\nimport kernels\n",
    }
    return files, {"PIP_CONSTRAINT": "/etc/pip/constraint.txt"}
