"""Uses the extension of matrices/torch-header in the way that its argument names."""

import sys

import torch

torch.ops.load_library("./saxpy.so")
x, y = torch.arange(1000.0, device="cuda"), torch.ones(1000, device="cuda")
way = sys.argv[1]
if way == "plain":
    assert torch.equal(torch.ops.example.saxpy(3.0, x, y), 3 * x + y)
elif way == "only-torch":
    assert (3 * x + y).sum().item() == 1499500
elif way == "profiler":
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        torch.ops.example.saxpy(3.0, x, y)
        torch.cuda.synchronize()
    assert any("saxpy" in event.name and event.device_type.name == "CUDA" for event in profile.events())
elif way == "graph":
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = torch.ops.example.saxpy(3.0, x, y)
    graph.replay()
    assert torch.equal(result, 3 * x + y)
