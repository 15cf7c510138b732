"""Makes torch.cuda describe one GPU, of the compute capability in CUDAMATRIX_SIMULATED_GPU. It can run nothing."""

import os
import sys
from types import SimpleNamespace


def describe_a_gpu(cuda):
    major, minor = map(int, os.environ["CUDAMATRIX_SIMULATED_GPU"].split("."))
    gpu = SimpleNamespace(
        name="Simulated GPU", major=major, minor=minor, total_memory=16 << 30, multi_processor_count=64, warp_size=32
    )
    cuda.is_available = lambda: True
    cuda.device_count = lambda: 1
    cuda.current_device = lambda: 0
    cuda.get_device_capability = lambda device=None: (major, minor)
    cuda.get_device_name = lambda device=None: gpu.name
    cuda.get_device_properties = lambda device=None: gpu


class AfterTorchLoads:
    """An import hook that changes nothing about where torch is found."""

    def find_spec(self, name, path=None, target=None):
        if name != "torch":
            return None
        others = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec and spec.loader:
            load = spec.loader.exec_module

            def exec_module(torch):
                load(torch)
                if getattr(getattr(torch, "version", None), "cuda", None):  # a CPU build sees no GPU anywhere
                    describe_a_gpu(torch.cuda)

            spec.loader.exec_module = exec_module
        return spec


sys.meta_path.insert(0, AfterTorchLoads())
