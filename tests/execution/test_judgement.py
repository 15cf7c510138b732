import io

import pytest

from orchestrator.diagnosis.reader import diagnose
from orchestrator.execution.blame import judge_exit
from orchestrator.execution.plan import plan
from orchestrator.matrix.load import load_matrix
from orchestrator.support.processes import Exit

HEADER = "a.cu:1:10: fatal error: {}: No such file or directory"


@pytest.mark.parametrize(
    ("line", "package"),
    [
        (HEADER.format("cublasLt.h"), "libcublas-dev"),
        (HEADER.format("curand_kernel.h"), "libcurand-dev"),
        (HEADER.format("nvtx3/nvToolsExt.h"), "cuda-nvtx-dev"),
        ('a.cu(1): catastrophic error: cannot open source file "cusolverDn.h"', "libcusolver-dev"),
        ("/usr/bin/ld: cannot find -lcufft_static", "libcufft-dev"),
        (HEADER.format("cublas_wrappers.h"), None),
        (HEADER.format("nvtx_utils.h"), None),
    ],
)
def test_only_the_toolkits_own_files_are_excused(tmp_path, line, package):
    (tmp_path / "m.yaml").write_text("matrix: {cuda: 12.4}\nbuild: make")
    (job,) = plan(load_matrix(tmp_path / "m.yaml"))
    verdict = judge_exit("build", Exit(1), diagnose(io.BytesIO(line.encode())), job.recipe)
    assert verdict.status == ("error" if package else "fail")
    assert not package or package in verdict.diagnosis.hint
