"""`python -m orchestrator`: the same as the `cudamatrix` command."""

from orchestrator.cli.app import main

main()
