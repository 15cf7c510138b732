"""What is shared names no private folder, host or user, and its errors can still be read."""

from pathlib import Path

import pytest

from orchestrator.diagnosis.model import Diagnosis
from orchestrator.errors import Category
from orchestrator.reports.formats import render
from orchestrator.reports.privacy import Privacy
from orchestrator.store.bisects import Bisect, Probe
from orchestrator.store.records import HostTrouble, Outcome, Run


@pytest.mark.parametrize(
    ("text", "public"),
    [
        ("/srv/zebra/sdk/x.h:1:2: error: no", "/.../x.h:1:2: error: no"),
        ("from /srv/my zebra/x.h:1,", "from /.../x.h:1,"),
        ("cannot open '/srv/my zebra'", "cannot open '/...'"),
        (r"cd /srv/my\ zebra && make", "cd /... && make"),
        ("gcc -I/opt/zebra -isystem/mnt/zebra -Wl,-rpath,/data/zebra/lib", "gcc -I/... -isystem/... -Wl,-rpath,/..."),
        ("PATH=/usr/bin:/srv/zebra/bin:/bin", "PATH=/usr/bin:/...:/bin"),
        ("'/srv/zebra/bin/cc -c /srv/zebra/a.c' failed", "'/.../cc -c /.../a.c' failed"),
        ("'/usr/bin/cc -c /srv/zebra/a.c' failed", "'/usr/bin/cc -c /.../a.c' failed"),
        ("cloning file:///srv/zebra.git.", "cloning file:///...."),
        ("\x1b[01m\x1b[K/srv/zebra/a.c:1:\x1b[m", "\x1b[01m\x1b[K/.../a.c:1:\x1b[m"),
        (r"b'a\n/srv/zebra\n'", r"b'a\n/...\n'"),
        ("/usr/lib/../../srv/zebra/a.so.1", "/.../a.so.1"),
        ("#include </zebra/a.h> in /zebra", "#include </.../a.h> in /..."),
        ('File "/home/al/zebra/lib/site-packages/torch/a.py", line 3', 'File "~/.../site-packages/torch/a.py", line 3'),
        ("Linux other 6.1.0-9 #1 SMP", "Linux <host> 6.1.0-9 #1 SMP"),
        ("ann@rack7:~$ ping rack7.lab.example.", "<user>@<host>:~$ ping <host>."),
        ("no answer from ssh://bo@10.1.2.3:22", "no answer from ssh://<host>:22"),
    ],
)
def test_what_is_private_is_hidden(text, public):
    privacy = Privacy(["rack7.lab.example"], ["ann"])
    assert privacy.text(text) == public
    assert privacy.text(public) == public


@pytest.mark.parametrize(
    "text",
    [
        "/usr/include/c++/12/bits/a.h(3): error: no; /usr/bin/ld: cannot find -lx",
        "/usr/local/cuda-12.4/bin/nvcc -I/opt/cudamatrix/toolchain/include /cudamatrix/work/a.cu >/dev/null",
        "[3/7] src/a.cu ../include/b.h ${ROOT}/lib $(pwd)/x 12 MB/s https://example.org/a/b </td>",
        "x = a / b /2; x /= 2; /* why */ // and/or",
        "the build of rack7.cu and rack70 failed in /tmp",
    ],
)
def test_ordinary_text_stays(text):
    assert Privacy(["rack7", "build"]).text(text) == text


def private_cell(number):
    said = f"zebra-box cannot read /srv/zebra/{number}/sdk.h"
    return Outcome(
        f"srv-zebra-{number}-0123456789a{number}",
        {"sdk": f"/srv/{number}/my zebra"},
        "fail",
        "build",
        False,
        host="zebra-box",
        log="a.log",
        diagnosis=Diagnosis(Category.UNKNOWN, said, 1, "/srv/zebra/a.c", hint=said),
        reason=said,
        warnings=(said,),
    )


@pytest.mark.parametrize("kind", ["md", "html", "csv", "junit", "svg"])
def test_no_shared_format_of_a_run_says_whose_it_is(tmp_path, kind):
    (tmp_path / "a.log").write_text("zebra-box and zebra-spare in /srv/zebra\n")
    cells = (private_cell(1), private_cell(2))
    run = Run(
        *(1, "id", "m", "2026", "2026"),
        only=("sdk=/srv/1/my zebra",),
        planned=tuple(cell.id for cell in cells),
        cells=cells,
        host_troubles=(HostTrouble("spare", "ssh://zebra-spare is silent"),),
    )
    text = render(run, tmp_path, kind)
    assert ("zebra" in text, "/.../sdk.h" in text) == (False, True)
    assert "zebra-box" in render(run, Path(), "json")


def test_values_that_are_private_paths_keep_their_own_rows():
    run = Run(1, "id", "m", "2026", "2026", cells=(private_cell(1), private_cell(2)))
    assert render(run, Path(), "md").count("| **\u2717 fail**") == 2


@pytest.mark.parametrize("kind", ["md", "html"])
def test_no_shared_format_of_a_bisect_says_whose_it_is(kind):
    bisect = Bisect(
        *(1, "id", "m", "commit", "a", "b", "2026", "2026", "range"),
        notes=("See /srv/zebra/notes.",),
        command=("cudamatrix", "bisect", "/srv/zebra/m.yaml", "--results=/srv/zebra/out", "--ray=zebra-head:6379"),
        probes=(Probe("b", "bad", 1, False, private_cell(1)),),
    )
    text = render(bisect, Path(), kind)
    assert ("zebra" in text, "m.yaml" in text) == (False, True)
