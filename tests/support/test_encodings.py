"""Names and locales that are not UTF-8."""

LATIN = "caf\udce9"


def test_a_matrix_with_a_latin_1_name_runs_and_is_reported(local):
    local.write(f"{LATIN}/{LATIN}.yaml", "source: {path: .}\nsecrets: [TOKEN]\nbuild: echo $TOKEN")
    local.env["TOKEN"] = "secret-café"
    result = local.command("run", f"{LATIN}/{LATIN}.yaml", "--json", *local.flags)
    assert (result.code, result.document["matrix"]) == (0, "caf\\xe9")
    assert "***" in result.log() and "secret-" not in result.log()
    assert "caf\\\\xe9" in local.command("report", "--format=json").stdout


def test_a_step_keeps_its_bytes_in_an_ascii_locale(local):
    local.write("é.yaml", "build: test $(printf é€ | wc -c) = 5")
    local.env |= {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    result = local.command("run", "é.yaml", "--json", *local.flags)
    assert (result.code, result.document["matrix"]) == (0, "é")


def test_what_cannot_be_used_is_refused_by_name(local):
    local.matrix(matrix={"x": [1, 2]}, build="test $MATRIX_X = 1")
    result = local.command("bisect", "m.yaml", "--axis=x", "--good=1", "--bad=2", "--match", LATIN, *local.flags)
    assert result.code == 2 and "caf\\" in result.stderr
    local.env["TOKEN"] = LATIN
    result = local.run(secrets=["TOKEN"], build="true")
    assert result.code == 2 and "The secret TOKEN is not UTF-8" in result.stderr
    local.env = {"CUDAMATRIX_CACHE": str(local.folder / LATIN)}
    result = local.run()
    assert result.code == 2 and "Set CUDAMATRIX_CACHE" in result.stderr
