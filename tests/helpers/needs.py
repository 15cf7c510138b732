import os
import shutil

import pytest


def require(condition, reason):
    """Skip without something that a test needs. CI installs all of it, so there its absence is a failure."""
    if not condition:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def require_programs(*names):
    missing = [name for name in names if not shutil.which(name)]
    require(not missing, f"needs {', '.join(missing)} on the PATH")
