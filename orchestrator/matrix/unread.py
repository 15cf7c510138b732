"""What to tell a user whose own axis nothing reads. It is often a slip for one of our axes or keys."""

import re
from difflib import get_close_matches

from orchestrator.matrix.model import MEANINGFUL_AXES, STEP_NAMES, Matrix, variable_name
from orchestrator.matrix.schema import AxesSchema, EnvironmentSchema, FileSchema
from orchestrator.matrix.wording import quoted

# The names that other CI systems' matrices have, without a `-version` at their end.
_USUAL_NAMES = {
    "os|platform|runs_on|runner|distro|ubuntu|(container|docker|base)(_image)?": (
        "Cells run on Linux, and the axis 'image' chooses which, as in ubuntu:22.04."
    ),
    "clang|llvm|msvc": "The host compiler that an axis can choose is GCC, with 'gcc'.",
    "compiler|host_compiler|cc|cxx|gxx": "The axis 'gcc' chooses the host compiler, by its version.",
    "arch|archs|cuda_arch|cuda_archs|gpu_arch|compute|compute_capability|(torch_)?cuda_arch(_list|itectures)": (
        "The axis 'sm' chooses the GPU architecture to compile for."
    ),
    "cudnn|nccl|cmake|numpy": "To install it, add an entry such as \"NAME={{ AXIS }}\" to 'environment.conda'.",
    "py": "Did you mean 'python'?",
    "cu|nvcc|ctk|toolkit|cuda_?toolkit": "Did you mean 'cuda'?",
    "trt": "Did you mean 'tensorrt'?",
    "branch|ref|tag|rev|revision": "Did you mean 'commit'?",
    "n|run|try|attempt|repeat": "To run a cell several times, use --repeat.",
}


def remedy_for(matrix: Matrix, axis: str) -> str:
    variable, in_jinja = variable_name(axis), axis.replace("-", "_")
    for name, value in matrix.environment.env.items():
        if re.search(rf"\b{variable}\b", value.text):
            return f"The value of {name} in 'environment.env' is not expanded by a shell: write {{{{ {in_jinja} }}}}."
    if guess := _guess(axis):
        return f"{guess} Otherwise use ${variable} in a step, or remove the axis."
    return f"Use ${variable} in a step, or remove the axis."


def _guess(axis: str) -> str:
    if axis in STEP_NAMES:
        return "If it is the step, move it to the top level, with no indentation."
    if axis in FileSchema.model_fields and axis != "name":
        return "If it is the key, move it to the top level."
    if axis in EnvironmentSchema.model_fields:
        return "If it is the key, move it under 'environment'."
    stem = re.sub(r"_?ver(?:sion)?s?$", "", axis.lower().replace("-", "_"))
    for names, advice in _USUAL_NAMES.items():
        if re.fullmatch(names, stem):
            return advice.replace("NAME", stem).replace("AXIS", axis.replace("-", "_"))
    close = get_close_matches(stem, [*MEANINGFUL_AXES, *AxesSchema.model_fields], 1, 0.75)
    return f"Did you mean {quoted(close[0])}?" if close else ""
