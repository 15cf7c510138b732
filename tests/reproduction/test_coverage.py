"""`not-reproduced` rests on a real compiler having seen the code that failed for the reporter."""

import pytest

from tests.reproduction.test_command import KERNEL, MAKEFILE, report, reproduce, wren  # noqa: F401

HEADER = """#ifndef LOUD_H
#define LOUD_H
#ifdef WITH_ECHO
int echo = 1;
#else
int silence = 1;
#endif
#endif
"""
IN_HEADER = '{}: error: identifier "unit_gain" is undefined'
slower = pytest.mark.torch


@pytest.mark.slow
@pytest.mark.parametrize(
    ("error", "verdict"),
    [
        pytest.param(IN_HEADER.format("unused.h(6)"), "no-verdict", id="a header that is not read", marks=slower),
        pytest.param(IN_HEADER.format("loud.h(4)"), "no-verdict", id="a line that an #if leaves out"),
        pytest.param(IN_HEADER.format("loud.h(6)"), "not-reproduced", id="a line that is compiled"),
        pytest.param(IN_HEADER.format("loss.cu(1)"), "no-verdict", id="a source, in a quiet build", marks=slower),
        pytest.param("/usr/bin/ld: cannot find -lloss", "no-verdict", id="no file", marks=slower),
    ],
)
def test_a_build_that_passes_settles_only_what_it_compiled(wren, error, verdict):  # noqa: F811
    files = {"loud.h": HEADER, "unused.h": HEADER, "loss.cu": "int loss;\n", "Makefile": MAKEFILE.replace("\t", "\t@")}
    wren.commit(files | {"gain.cu": '#include "loud.h"\n' + KERNEL.format(2)})
    assert reproduce(wren, report("It fails.", error)).document["verdict"] == verdict
