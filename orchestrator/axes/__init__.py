"""The axes that have a meaning, one in each file. To add one, subclass `base.Axis` and list it in `registry`."""
