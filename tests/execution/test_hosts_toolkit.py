"""On the local runtime, the host's own toolkit takes the place of the catalog's image."""

import os


def test_an_old_release_runs_only_where_the_hosts_nvcc_is_that_one(local):
    nvcc = local.write("bin/nvcc", "#!/bin/sh\necho 'Cuda compilation tools, release 11.6, V11.6.124'\n")
    nvcc.chmod(0o755)
    local.env |= {"PATH": f"{nvcc.parent}:{os.environ['PATH']}", "CUDA_HOME": str(local.folder)}
    cells = local.run(matrix={"cuda": ["11.6", "11.6.2", "11.6.1", "11.8"]}, build="nvcc --version").cells
    assert [cell["status"] for cell in cells] == ["pass", "pass", "error", "skip"]
    assert "the host's nvcc is 11.6" in cells[3]["reason"]
