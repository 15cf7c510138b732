def test_a_compiler_that_we_choose_is_shown_where_it_differs(local):
    local.matrix(matrix={"cuda": ["12.1", "12.8"], "include": {"cuda": "12.4", "gcc": "11"}}, build="make")
    compilers = [cell["resolved"]["gcc"] for cell in local.command("plan", "m.yaml", "--json").cells]
    assert compilers == ["up to 12 (chosen to suit nvcc 12.1)", "up to 14 (chosen to suit nvcc 12.8)", "11"]
    assert "gcc up to 14 (chosen" in local.command("plan", "m.yaml").stdout


def test_one_that_all_cells_share_is_not(local):
    for keys in (
        {"matrix": {"cuda": ["12.4", "12.6"]}},
        {"matrix": {"cuda": ["12.1", "12.8"]}, "environment": {"conda": "gxx=11"}},
    ):
        local.matrix(build="make", **keys)
        assert ["gcc" in cell["resolved"] for cell in local.command("plan", "m.yaml", "--json").cells] == [False, False]
