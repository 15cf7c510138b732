import re

from orchestrator.matrix.model import make_cell


def test_an_id_is_readable_and_ignores_axis_order():
    first, second = make_cell({"gcc": "12", "cuda": "12.1"}), make_cell({"cuda": "12.1", "gcc": "12"})
    assert first.id == second.id
    assert re.fullmatch(r"12\.1_12-[0-9a-f]{12}", first.id)


def test_an_id_ignores_the_other_cells(load):
    assert load("build: a\nmatrix: {x: [1, 2]}").cells[1].id == load("build: b\nmatrix: {x: 2}").cells[0].id


def test_ids_are_distinct_short_and_safe_on_any_file_system():
    values = ["a", "A", "a/b", "a b", "../..", "-x", ".x", "", "日本", "nul.txt", "x" * 999, "x" * 998, "a\nb"]
    cells = [{}, *({"p": p} for p in values), *({"p": p, "q": q} for p in values for q in values), {"q": "a"}]
    ids = [make_cell(axes).id for axes in cells]
    assert len(set(ids)) == len(cells)
    for cell_id in ids:
        assert re.fullmatch(r"[a-z0-9][a-z0-9._-]{0,78}[0-9a-f]", cell_id)
        assert ".." not in cell_id and not cell_id.startswith("nul.")


def test_an_id_holds_no_credentials():
    assert make_cell({"torch": "https://me:hunter2@example.org/t.whl"}).id.startswith("https-example.org-t.whl-")
