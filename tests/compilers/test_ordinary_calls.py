"""Calls that reach the wrapper must still do what they would do by hand."""


def test_a_call_keeps_its_messages_with_any_path_and_a_program_named_cc_is_itself(local):
    local.write("src/bad.c", "int main(void) { return unknown; }\n")
    local.write("src/components.c", "int main(void) { return 0; }\n")
    check = [
        "! PATH=/nowhere /usr/bin/gcc -B/usr/bin/ bad.c 2>said",
        "grep undeclared said",
        "gcc components.c -o cc",
        "python -c \"import os; os.execv('cc', ['cc'])\"",
    ]
    assert local.run(source={"path": "src"}, build="true", check=check).cell["status"] == "pass"


def test_ptx_is_made_for_the_oldest_of_several_targets(local):
    local.write("src/k.cu", "__global__ void one() {}\n")
    build = ["nvcc -c k.cu", "nvcc -ptx k.cu", "grep 'target sm_80' k.ptx"]
    cell = local.run(source={"path": "src"}, matrix={"cuda": "12.4", "sm": "8.0;9.0+PTX"}, build=build).cell
    assert cell["status"] == "pass"
