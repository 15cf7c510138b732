"""cudamatrix: find where a CUDA extension builds and runs, and where it breaks."""

__version__ = "0.2.0"
