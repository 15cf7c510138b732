"""The built-in axes, one in each file, and listed in `registry`. docs/architecture.md says how to add one."""
