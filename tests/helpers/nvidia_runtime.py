"""A stand-in for NVIDIA's container runtime: it edits a container's spec as the file `host.json` says, and calls runc.

Usage: python nvidia_runtime.py FOLDER ARGUMENTS, with the arguments of `runc create`.
"""

import json
import os
import shlex
import sys
from pathlib import Path


def mount(spec, source, destination):
    spec["mounts"].append({"destination": destination, "source": str(source), "type": "bind", "options": ["bind"]})


def refuse(arguments, message):
    Path(arguments[arguments.index("--log") + 1]).write_text(json.dumps({"level": "error", "msg": message}) + "\n")
    sys.exit(1)


def edit(folder, arguments):
    host = json.loads((folder / "host.json").read_text())
    bundle = Path(arguments[arguments.index("--bundle") + 1])
    spec = json.loads((bundle / "config.json").read_text())
    asked = dict(entry.split("=", 1) for entry in spec["process"]["env"])["NVIDIA_VISIBLE_DEVICES"]
    modules = folder / f"modules-{bundle.name}"
    (modules / ("nvidia" if host.get("kernel_has_driver") else "other")).mkdir(parents=True)
    mount(spec, modules, "/sys/module")
    if asked != "void":
        if asked not in host.get("devices", {}):
            refuse(arguments, host.get("refusal", f"nvidia-container-cli: device error: {asked}: unknown device"))
        smi = folder / f"smi-{bundle.name}"
        smi.write_text(f"#!/bin/sh\necho {shlex.quote(host['devices'][asked])}\n")
        smi.chmod(0o755)
        mount(spec, smi, "/bin/nvidia-smi")
    (bundle / "config.json").write_text(json.dumps(spec))


if __name__ == "__main__":
    edit(Path(sys.argv[1]), sys.argv[2:])
    os.execvp("runc", ["runc", *sys.argv[2:]])
