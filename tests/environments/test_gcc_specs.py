"""conda-forge sets up its newer builds of GCC differently, and that decides no verdict."""

import pytest


@pytest.mark.torch
def test_each_gcc_finds_the_drivers_stub_and_the_toolchains_headers(project):
    project.image = None
    project.write("a.c", "#include <bzlib.h>\nint cuInit(unsigned);\nint main(void) { return cuInit(0); }\n")
    result = project.run(
        files=["a.c"],
        matrix={"cuda": "12.4", "gcc": ["12", "13"]},
        compiles_cuda=False,
        build="gcc a.c -lcuda -o c && g++ -x c a.c -lcuda -o cxx",
        check="readelf -d c >dynamic && grep '(RPATH)' dynamic && ! grep stubs dynamic",
    )
    assert result.verdicts == [("pass", None)] * 2, result.log()
