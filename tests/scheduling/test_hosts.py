"""One matrix on three real engines: on a Unix socket, behind sshd and behind TLS."""

import json
import os
import shutil
import signal
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from benchmarks.images import import_image, tiny_root
from orchestrator.runtimes.docker.engine import jetson_behind
from orchestrator.runtimes.docker.uploads import image_on_top, tar_stream
from orchestrator.runtimes.jetson import JetsonHost
from orchestrator.support.activity import Activity
from tests.helpers.lab import Host, certificates, ssh_host, ssh_key, tls_host
from tests.helpers.needs import require
from tests.helpers.project import Project, wait_until

IMAGE = "cudamatrix-test/lab"


@pytest.fixture(scope="module")
def lab():
    programs = ("dockerd", "docker", "ip", "nsenter", "openssl", "ssh", "/usr/sbin/sshd")
    require(os.geteuid() == 0 and all(map(shutil.which, programs)), f"a lab needs root, and {', '.join(programs)}")
    with ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True)))
        hosts = {"near": Host(stack, root / "near", {}), "ssh": ssh_host(stack, root / "ssh")}
        hosts["tls"] = tls_host(stack, root / "tls")
        for host in hosts.values():
            import_image(host.daemon.client, tiny_root(), name=IMAGE)
        yield hosts


def on(folder, *entries):
    project = Project(folder, "--hosts", "hosts.yaml", image=IMAGE)
    project.write("hosts.yaml", json.dumps({"hosts": entries}))
    return project


@pytest.fixture
def fleet(lab, tmp_path):
    yield on(tmp_path, *(host.entry | {"timeout": "20s"} for host in lab.values()))
    assert [host.containers() for host in lab.values()] == [[], [], []]


def numbers(count):
    return {"n": [str(n) for n in range(count)]}


def troubles(result):
    return {each["host"]: each for each in result.document["host_troubles"]}


def test_one_matrix_gives_one_table_and_is_reused_wherever_it_ran(fleet):
    fleet.write("data", "payload\n")
    build = ["cat data", "sleep 1", '[ "$MATRIX_N" != 4 ]', "echo $MATRIX_N >made"]
    first = fleet.run(matrix=numbers(9), files=["data"], build=build, artifacts=["made"])
    assert first.verdicts == [("fail", "build") if n == 4 else ("pass", None) for n in range(9)]
    assert {cell["host"] for cell in first.cells} == {"near", "ssh", "tls"}
    assert all("payload" in first.log(n) for n in range(9))
    again = fleet.run()
    reused = [(cell["id"], cell["host"]) for cell in again.cells if cell["cached"]]
    assert reused == [(cell["id"], cell["host"]) for cell in first.cells if cell["status"] == "pass"]
    assert not troubles(again)
    for result in (first, again):
        made = [(result.results / each["path"]).read_text() for cell in result.cells for each in cell["artifacts"]]
        assert made == [f"{n}\n" for n in range(9) if n != 4]


def test_a_cell_goes_where_its_image_and_then_its_environment_is(fleet, lab):
    fleet.image = import_image(lab["tls"].daemon.client, tiny_root())
    assert fleet.run(build="true").cell["host"] == "tls"
    fleet.image = IMAGE
    built = {"environment": {"template": "t.j2"}, "build": "true"}
    fleet.write("t.j2", "FROM {{ cudamatrix.image }}\nRUN touch /made\n")
    assert on(fleet.folder, lab["ssh"].entry).run(**built).cell["host"] == "ssh"
    everywhere = on(fleet.folder, *(host.entry for host in lab.values()))
    assert everywhere.run(**built | {"build": "ls /made"}).cell["host"] == "ssh"


@pytest.mark.parametrize("name", ["ssh", "tls"])
@pytest.mark.torch
def test_a_shell_takes_input_and_gives_output(lab, tmp_path, name):
    project = on(tmp_path, lab[name].entry)
    project.matrix(build="true")
    result = project.command("shell", "m.yaml", "--hosts", "hosts.yaml", "-c", "cat; echo there; exit 7")
    assert (result.code, result.stdout) == (7, "there\n")


def test_wrong_keys_and_certificates_are_refused_and_their_cells_are_errors(lab, tmp_path):
    ssh, tls = lab["ssh"], lab["tls"]
    config, ours = Path(ssh.entry["ssh_config"]).read_text(), Path(tls.entry["tls"])
    (tmp_path / "changed").write_text(f"[{ssh.namespace.address}]:2222 {ssh_key(tmp_path / 'other_key')}")
    swaps = {"changed key": ("known_hosts", "changed"), "unknown key": ("known_hosts", "none")}
    entries = []
    for name, (old, new) in (swaps | {"no login": ("user_key", "other_key")}).items():
        (tmp_path / name).write_text(config.replace(str(ssh.daemon.folder / old), str(tmp_path / new)))
        entries.append(ssh.entry | {"name": name, "ssh_config": name})
    others = certificates(tmp_path / "others", tls.namespace.address)
    shutil.copy(ours / "ca.pem", shutil.copytree(others, tmp_path / "mixed"))
    entries += [
        tls.entry | {"name": "wrong server", "tls": "others"},
        tls.entry | {"name": "wrong client", "tls": "mixed"},
    ]
    entries.append({"name": "plain", "url": tls.entry["url"], "insecure": True})

    project = on(tmp_path, lab["near"].entry, *entries)
    project.image = None
    result = project.run(matrix={"include": [{"image": IMAGE}, {"jetpack": "6.1"}]}, build="true")
    assert (result.code, result.verdicts) == (3, [("pass", None), ("error", "environment")])
    reasons = {
        "changed key": "its host key has changed",
        "unknown key": "its host key is not known",
        "no login": "it refused the login",
        "wrong server": "its certificate is not trusted",
        "wrong client": "it refused our certificate",
        "plain": "it speaks only TLS",
    }
    for name, reason in reasons.items():
        assert reason in troubles(result)[name]["trouble"]
        assert f"Host {name} is left out" in result.stderr

    assert on(tmp_path, lab["near"].entry).run().verdicts == [("pass", None), ("skip", None)]
    nobody = on(tmp_path, entries[0]).run()
    assert (nobody.code, "No host of hosts.yaml answers" in nobody.stderr) == (3, True)


def test_a_killed_engine_and_a_cut_link_lose_no_cell_and_blame_no_code(fleet, lab):
    on(
        fleet.folder,
        *(host.entry | {"timeout": "5s", "jobs": 4 if name == "near" else 2} for name, host in lab.items()),
    )
    fleet.matrix(matrix=numbers(40), build=["echo started", "sleep 0.5", '[ "$MATRIX_N" != 39 ]'])
    process = fleet.start_run()
    wait_until(lambda: len(list(fleet.folder.glob("results/runs/*/cells/*.json"))) >= 6)
    wait_until(lambda: lab["ssh"].containers() and lab["tls"].containers())
    try:
        lab["ssh"].namespace.plug("down")
        lab["tls"].daemon.kill()
        result = fleet.finish(process)
    finally:
        lab["ssh"].namespace.plug("up")
        lab["tls"].daemon.start()
    assert result.verdicts == [("pass", None)] * 39 + [("fail", "build")]
    assert set(troubles(result)) == {"ssh", "tls"}
    assert all(result.log(n).count("started") == 1 for n in range(40))
    assert lab["ssh"].containers()
    fleet.run(build="true")  # the next command removes them, as the fixture checks


@pytest.mark.torch
def test_a_host_that_comes_back_is_cleared_and_used_again(lab, tmp_path):
    host = lab["tls"]
    project = on(tmp_path, host.entry | {"timeout": "6s"})
    # The step's time runs out while the link is cut, which is no failure of the code.
    project.matrix(matrix=numbers(2), build="echo $MATRIX_N", check=["echo started", "sleep 1"], timeout="5s")
    process = project.start_run()
    project.wait_for_log("started")
    try:
        host.namespace.plug("down")
        next(line for line in process.stderr if "stopped answering" in line)
    finally:
        host.namespace.plug("up")
    result = project.finish(process)
    assert result.verdicts == [("pass", None)] * 2
    wait_until(lambda: not host.containers(), 10)
    assert not troubles(result)["tls"]["dropped"]


def test_a_host_that_keeps_failing_is_dropped(lab, tmp_path):
    """It takes three cells at once, so it gets its three strikes however slow it is."""
    fleet = on(tmp_path, *(host.entry | {"jobs": 3, "timeout": "20s"} for host in lab.values()))
    fleet.image = "cudamatrix-test/uneven"
    for name, host in lab.items():
        import_image(host.daemon.client, tiny_root(), f"ENV ON={name}", name=fleet.image)
    full = "if [ $ON = near ]; then cp /bin/cat /dev/full; fi; sleep 1; echo $MATRIX_N"
    result = fleet.run(matrix=numbers(10), build=full)
    assert result.verdicts == [("pass", None)] * 10
    assert "near" not in {cell["host"] for cell in result.cells}
    assert troubles(result)["near"]["dropped"]
    assert "No space left" in troubles(result)["near"]["trouble"]


def test_an_image_that_one_host_or_every_host_cannot_run(fleet, lab):
    fleet.image = "cudamatrix-test/foreign"
    (layer := fleet.folder / "layer.tar").write_bytes(tiny_root())
    foreign = b"".join(tar_stream(image_on_top({}, layer, f"{fleet.image}:latest", "s390x"), Activity()))
    for host in lab.values():
        host.daemon.client.images.load(foreign)
    assert fleet.run(matrix=numbers(12), build="echo $MATRIX_N").verdicts == [("error", "environment")] * 12
    import_image(lab["tls"].daemon.client, tiny_root(), name=fleet.image)
    cell = fleet.run(build="true", smoke="true").cell
    assert (cell["status"], cell["host"]) == ("built", "tls")


def test_a_result_is_not_reused_once_another_host_has_contradicted_it(lab, tmp_path):
    image = "cudamatrix-test/moody"
    for name in ("near", "tls"):
        import_image(lab[name].daemon.client, tiny_root(), f"ENV ON={name}", name=image)

    def run(name):
        project = on(tmp_path, lab[name].entry)
        project.image = image
        return project.run(build="[ $ON = tls ]").cell

    assert [(cell["status"], cell["cached"]) for cell in map(run, ("tls", "near", "tls"))] == [
        ("pass", False),
        ("fail", False),
        ("pass", False),
    ]


@pytest.mark.parametrize("url", ["ssh://box:abc", "tcp://[::1", "/run/docker.sock"])
def test_a_malformed_docker_host_is_refused(tmp_path, url):
    project = Project(tmp_path, "--runtime", "docker")
    project.env["DOCKER_HOST"] = url
    result = project.run(build="true")
    assert (result.code, "Check DOCKER_CONTEXT, DOCKER_HOST" in result.stderr) == (3, True)


def test_ctrl_c_removes_the_containers_of_every_host(fleet, lab):
    fleet.matrix(matrix=numbers(6), build="echo $MATRIX_N; sleep 300")
    process = fleet.start_run()
    wait_until(lambda: all(host.containers() for host in lab.values()))
    process.send_signal(signal.SIGINT)
    assert fleet.finish(process).code == 130


@pytest.mark.torch
def test_a_bisect_keeps_to_one_host_and_starts_again_if_it_must_move(fleet, lab):
    commits = [fleet.commit({"n": str(at)}) for at in range(8)]
    fleet.matrix(source={"git": "repo"}, build=["echo at $(cat n)", "sleep 0.5", "[ $(cat n) -lt 5 ]"])
    on(fleet.folder, lab["tls"].entry, lab["near"].entry)
    process = fleet.start("bisect", "m.yaml", "--json", *fleet.flags, "--good", commits[0], "--bad", "main")
    next(line for line in process.stderr if ": good in" in line)
    first = json.loads(next(fleet.folder.glob("results/bisects/*/bisect.json")).read_text())["probes"][0]
    doomed = lab[first["outcome"]["host"]].daemon
    try:
        doomed.kill()
        result = fleet.finish(process)
    finally:
        doomed.start()
    assert result.document["first_new"] == commits[5]
    (host,) = {probe["outcome"]["host"] for probe in result.document["probes"]}
    assert host != first["outcome"]["host"]
    assert fleet.command("clean", "--hosts", "hosts.yaml", "--runtime", "docker").code == 0


def test_doctor_describes_each_host(fleet):
    result = fleet.command("doctor", "--hosts", "hosts.yaml", "--image", IMAGE, "--json")
    checks = {check["name"]: check for check in result.document["checks"]}
    for name in ("near", "ssh", "tls"):
        assert checks[name]["facts"]["architecture"] == os.uname().machine
        assert checks[f"{name} GPU"]["ok"] or "NVIDIA" in checks[f"{name} GPU"]["remedy"]


def test_a_jetsons_files_are_read_through_the_engine(lab, tmp_path):
    api, project = lab["near"].daemon.client.api, Project(tmp_path)
    assert jetson_behind(api, str(tmp_path)) is None
    project.write("etc/nv_tegra_release", "# R36 (release), REVISION: 4.3, GCID: 1, BOARD: generic\n")
    project.write("proc/device-tree/compatible", "nvidia,p3737-0000\0nvidia,tegra234\0")
    assert jetson_behind(api, str(tmp_path)) == JetsonHost("36.4.3", "tegra234")
    assert not lab["near"].containers()
