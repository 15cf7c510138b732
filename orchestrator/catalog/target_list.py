"""A value of the `sm` axis: what one build is compiled for, and how torch, CMake and nvcc are each told so."""

import re
from dataclasses import dataclass

from orchestrator.catalog.versions import Sm

_ENTRY = re.compile(r"(.+?)(\+ptx|-real|-virtual)?")


@dataclass(frozen=True)
class TargetList:
    """The architectures for which a build makes machine code, and those for which it makes PTX."""

    machine: tuple[Sm, ...]
    ptx: tuple[Sm, ...] = ()
    is_bare: bool = False  # one number and no more, so each tool may add PTX or not, as it is used to

    @classmethod
    def bare(cls, sm: Sm) -> "TargetList":
        return cls((sm,), is_bare=True)

    @classmethod
    def parse(cls, text: str) -> "TargetList | None":
        """Reads a list in torch's spelling (`8.0;9.0+PTX`) or in CMake's (`80-real;90`)."""
        entries = re.findall(r"[^;,\s]+", text.lower())
        if len(entries) == 1 and (only := Sm.parse(entries[0])):
            return cls.bare(only)
        machine, ptx = set(), set()
        for entry in entries:
            match = _ENTRY.fullmatch(entry)
            if not (match and (sm := Sm.parse(match[1]))):
                return None
            ending = match[2] or _implied_ending(entry, is_torchs="+ptx" in text.lower())
            if ending != "-virtual":
                machine.add(sm)
            if ending != "-real":
                ptx.add(sm)
        return cls(tuple(sorted(machine)), tuple(sorted(ptx))) if entries else None

    @property
    def architectures(self) -> list[Sm]:
        return sorted({*self.machine, *self.ptx})

    @property
    def parts(self) -> list["TargetList"]:
        """One list for each kind of code of each architecture."""
        machine = [TargetList((sm,), is_bare=self.is_bare) for sm in self.machine]
        return machine + [TargetList((), (sm,)) for sm in self.ptx]

    def __str__(self) -> str:
        """The one spelling, which `parse` reads back."""
        is_lone = len(self.architectures) == 1 and not self.is_bare
        return ";".join(f"{sm}{self._ending(sm, '-real' if is_lone else '', '+PTX')}" for sm in self.architectures)

    @property
    def for_torch(self) -> str:
        """TORCH_CUDA_ARCH_LIST. It cannot ask for PTX alone, so machine code comes with that."""
        return ";".join(f"{sm}+PTX" if sm in self.ptx else str(sm) for sm in self.architectures)

    @property
    def for_cmake(self) -> str:
        """CUDAARCHS."""
        return ";".join(sm.digits + self._ending(sm, "" if self.is_bare else "-real", "") for sm in self.architectures)

    @property
    def for_nvcc(self) -> list[str]:
        if self.is_bare:
            return [f"-arch=sm_{self.machine[0].digits}"]
        codes = [(sm.digits, "sm") for sm in self.machine] + [(sm.digits, "compute") for sm in self.ptx]
        return [f"-gencode=arch=compute_{digits},code={kind}_{digits}" for digits, kind in codes]

    @property
    def variables(self) -> dict[str, str]:
        return {"TORCH_CUDA_ARCH_LIST": self.for_torch, "CUDAARCHS": self.for_cmake}

    def _ending(self, sm: Sm, for_machine_code: str, for_both: str) -> str:
        if sm not in self.machine:
            return "-virtual"
        return for_both if sm in self.ptx else for_machine_code


def _implied_ending(entry: str, *, is_torchs: bool) -> str:
    """What an entry with no ending means: CMake's `90` is both kinds of code, and torch's `9.0` only machine code."""
    if entry.startswith("compute"):
        return "-virtual"
    return "-real" if is_torchs or "." in entry or entry.startswith("sm") else "+ptx"
