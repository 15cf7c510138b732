"""A real Ray cluster: a head and two workers, in a network namespace with no route out."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path

import pytest

from benchmarks.daemon import Daemon
from benchmarks.images import import_image, tiny_root
from orchestrator.support.files import read_or_empty
from orchestrator.support.hashing import file_digest
from orchestrator.support.processes import kill_processes
from tests.helpers.gpu import build_launcher
from tests.helpers.lab import Namespace, sh
from tests.helpers.needs import require
from tests.helpers.project import ROOT, Project, wait_until

ADDRESS = "127.0.0.1:6379"
IMAGE = "cudamatrix-test/cluster"
QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": "for-tests",
    "RAY_enable_metrics_collection": "0",
}
SMI = "#!/bin/sh\nprintf '%s, GPU-%s, 550.54.14, NVIDIA L4, 8.9\\n' 0 aaa 1 bbb\n"


class Cluster:
    """Each worker has its own engine, and cannot see `projects` or our cache. A script gives the second two GPUs."""

    def __init__(self, stack, root):
        self.stack, self.root, self.namespace, self.projects = stack, root, Namespace(stack), root / "projects"
        self.projects.mkdir()
        self.daemons = {name: Daemon(root / f"engine-{name}") for name in ("one", "two")}
        for daemon in self.daemons.values():
            stack.callback(daemon.stop)
            import_image(daemon.client, tiny_root(), name=IMAGE)
        self.head = self.start("head", "--head", "--num-cpus=0", "--include-dashboard=false", f"--temp-dir={root}/ray")
        self.first = self.start("one", f"--address={ADDRESS}", "--num-cpus=2")
        self.second = self.start("two", f"--address={ADDRESS}", "--num-cpus=2", "--num-gpus=1", gpus=True)

    def start(self, name, *options, gpus=False):
        folder = self.root / name
        (folder / "bin").mkdir(parents=True)
        env = os.environ | QUIET | {"CUDAMATRIX_CACHE": f"{folder}/cache", "PATH": f"{folder}/bin:{os.environ['PATH']}"}
        env |= {
            "PYTHONPATH": str(ROOT),
            "RAY_health_check_period_ms": "1000",
            "RAY_health_check_failure_threshold": "3",
        }
        env |= {"DOCKER_HOST": self.daemons[name].url} if name in self.daemons else {}
        if gpus:
            (folder / "bin/nvidia-smi").write_text(SMI)
            (folder / "bin/nvidia-smi").chmod(0o755)
            build_launcher(folder / "bin")
        hide = 'hostname "$1"; mount -t tmpfs none "$2"; mount -t tmpfs none "$3"; shift 3; exec "$@"'
        apart = [
            "unshare",
            "--mount",
            "--uts",
            "sh",
            "-ec",
            hide,
            "sh",
            name,
            self.projects,
            os.environ["CUDAMATRIX_CACHE"],
        ]
        ray = [sys.executable, "-m", "ray.scripts.scripts", "start", "--block", "--node-ip-address=127.0.0.1"]
        command = [*self.namespace.enter, *apart, *ray, "--object-store-memory=100000000", *options]
        with (folder / "log").open("w") as log:
            node = subprocess.Popen(command, env=env, cwd=folder, stdout=log, stderr=log, start_new_session=True)
        self.stack.callback(kill, node)
        wait_until(lambda: "Ray runtime started" in (folder / "log").read_text() or node.poll() is not None)
        assert node.poll() is None, (folder / "log").read_text()
        return node

    def containers(self):
        return [each for daemon in self.daemons.values() for each in daemon.client.api.containers(all=True)]


def kill(node):
    """All of its session at once, as when the machine fails."""
    kill_processes(lambda pid: os.getsid(pid) == node.pid)
    node.wait()


@contextmanager
def new_cluster():
    has_tools = find_spec("ray") and all(map(shutil.which, ("ip", "nsenter", "unshare")))
    require(os.geteuid() == 0 and has_tools, "a cluster needs root, Ray and iproute2")
    os.makedirs(os.environ["CUDAMATRIX_CACHE"], exist_ok=True)
    with ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True)))
        started = Cluster(stack, root)
        assert not sh(*started.namespace.enter, "ip", "route")
        yield started


@pytest.fixture(scope="module")
def cluster():
    with new_cluster() as started:
        yield started


def on_ray(cluster, *flags, image=None):
    project = Project(Path(tempfile.mkdtemp(dir=cluster.projects)), "--ray", ADDRESS, *flags, image=image)
    project.prefix, project.env = cluster.namespace.enter, QUIET | {"DOCKER_HOST": cluster.daemons["one"].url}
    return project


def table(result):
    return [
        (cell["id"], cell["status"], cell["stage"], cell["as_expected"], (cell["diagnosis"] or {}).get("line"))
        for cell in result.cells
    ], result.document["findings"]


def kept(result):
    """Each cell's artifacts by their names. The run's folder has no other file, and each fits its record."""
    records = [cell["artifacts"] + cell["handover"] for cell in result.cells]
    run = result.results / "runs" / result.document["id"]
    present = {path for path in run.rglob("*") if path.is_file() and path.parent not in (run, run / "logs")}
    listed = {result.results / each["path"]: each["sha256"] for files in records for each in files}
    assert {path: file_digest(path) for path in present} == listed
    small = ([each for each in cell["artifacts"] if each["size"] < 100] for cell in result.cells)
    return [{each["name"]: (result.results / each["path"]).read_bytes() for each in files} for files in small]


def test_it_gives_the_same_table_as_one_machine_and_reuses_it(cluster):
    project = on_ray(cluster, image=IMAGE)
    commits = [project.commit({"n": text}) for text in ("fine", "broken")]
    project.write("env/t.j2", "FROM {{ cudamatrix.image }}\nCOPY extra /extra\n")
    project.write("env/extra", "from beside the template\n")
    project.env["TOKEN"] = "hush-hush"
    result = project.run(
        source={"git": "repo"},
        matrix={"commit": commits, "k": ["a", "b", "c"]},
        environment={"template": "env/t.j2"},
        secrets=["TOKEN"],
        build=[
            "cat /extra",
            'echo "token $TOKEN"',
            "sleep 1; echo $MATRIX_K",
            "grep fine n || { echo a.cu:1:1: error: no; false; }",
            "mkdir out; echo $MATRIX_K >out/k; chmod +x out/k; : >out/empty; echo $TOKEN >out/token",
        ],
        artifacts=["out/*"],
        known_failures=[{"when": {"commit": commits[1], "k": "a"}, "log_contains": "error: no"}],
    )
    assert {cell["host"] for cell in result.cells} == {"one", "two"}
    assert "from beside the template\n==> command 2 of 5\ntoken ***" in result.log(5)
    alone = project.command("run", "m.yaml", "--json", "--results", "alone")
    assert (result.code, table(result)) == (alone.code, table(alone))
    again = project.run()
    assert (table(again), {cell["cached"] for cell in again.cells}) == (table(result), {True})
    assert again.log(5) == result.log(5)
    files = [{"out/k": f"{k}\n".encode(), "out/empty": b"", "out/token": b"hush-hush\n"} for k in "abc"] + [{}] * 3
    assert kept(result) == kept(again) == files
    assert [bool(each["withheld"]) for each in again.cells[0]["artifacts"]] == [False, False, True]
    program = again.results / again.cells[0]["artifacts"][1]["path"]
    assert os.access(program, os.X_OK)

    program.write_text("z\n")
    mended = project.run("--only", f"commit={commits[0]}")
    assert ([cell["cached"] for cell in mended.cells], kept(mended)) == ([False, True, True], files[:3])


def test_ray_assigns_the_gpu_and_work_that_no_node_can_run_is_refused(cluster):
    project = on_ray(cluster, "--runtime=local")
    result = project.run(
        matrix={"include": [{"n": ["1", "2"]}, {"gpu": "H100"}, {"jetpack": "6.1"}]},
        build='test -z "$CUDA_VISIBLE_DEVICES"',
        smoke=['test "$CUDA_VISIBLE_DEVICES" = GPU-aaa', "launch $MATRIX_N"],  # Ray was given only that one
    )
    assert [cell["status"] for cell in result.cells] == ["pass", "pass", "built", "skip"]
    assert [(cell["host"], cell["gpu"]) for cell in result.cells[:2]] == [("two", "NVIDIA L4")] * 2
    assert kept(result) == [{}] * 4
    checks = project.command("doctor", *project.flags, "--json").document["checks"]
    assert {check["name"]: check["ok"] for check in checks if "GPU" in check["name"]} == {
        "one GPU": False,
        "two GPU": True,
    }


def test_refresh_still_runs_each_smoke_step(cluster):
    result = on_ray(cluster, "--runtime=local").run(
        "--refresh", matrix={"n": list("123")}, build="true", smoke="launch $MATRIX_N"
    )
    assert [(cell["status"], cell["gpu"]) for cell in result.cells] == [("pass", "NVIDIA L4")] * 3


@pytest.mark.torch
def test_a_node_that_keeps_failing_is_dropped(cluster):
    project = on_ray(cluster, image="cudamatrix-test/uneven")
    for name, daemon in cluster.daemons.items():
        import_image(daemon.client, tiny_root(), f"ENV ON={name}", name=project.image)
    full = "if [ $ON = one ]; then cp /bin/cat /dev/full; fi; sleep 1; echo $MATRIX_N"
    result = project.run("--jobs=8", matrix={"n": list("12345678")}, build=full)
    assert [(cell["status"], cell["host"]) for cell in result.cells] == [("pass", "two")] * 8
    assert [(trouble["host"], trouble["dropped"]) for trouble in result.document["host_troubles"]] == [("one", True)]


def test_ctrl_c_ends_the_remote_containers(cluster):
    project = on_ray(cluster, image=IMAGE)
    project.matrix(matrix={"n": list("123456")}, build="echo $MATRIX_N; sleep 300")
    process = project.start_run()
    wait_until(lambda: len(cluster.containers()) >= 3)
    process.send_signal(signal.SIGINT)
    assert (project.finish(process).code, cluster.containers()) == (130, [])


@pytest.mark.torch
def test_a_bisect_keeps_to_one_node(cluster):
    project = on_ray(cluster, image=IMAGE)
    commits = [project.commit({"n": str(at)}) for at in range(6)]
    project.matrix(source={"git": "repo"}, build="[ $(cat n) -lt 4 ]")
    found = project.command(
        "bisect", "m.yaml", "--json", *project.flags, "--good", commits[0], "--bad", "main"
    ).document
    assert (found["first_new"], len({probe["outcome"]["host"] for probe in found["probes"]})) == (commits[4], 1)


@pytest.mark.parametrize(
    ("address", "code", "said"), [("127.0.0.1:9", 3, "No Ray answers"), ("ray://head:10001", 2, "not an address")]
)
@pytest.mark.slow
def test_a_wrong_address_is_refused_at_once(cluster, address, code, said):
    result = on_ray(cluster).run("--ray", address, build="true")
    assert (result.code, said in result.stderr) == (code, True)


def test_nodes_with_another_build_of_the_same_version_are_refused(cluster):
    project = on_ray(cluster, "--runtime=local")
    for name in ("orchestrator", "dockerfiles"):
        shutil.copytree(ROOT / name, project.folder / "other" / name)
    project.env["PYTHONPATH"] = str(project.folder / "other")
    assert project.run(build="true").verdicts == [("pass", None)]
    with (project.folder / "other/orchestrator/diagnosis/data/8-rest.yaml").open("a") as rules:
        rules.write("# one more line\n")
    result = project.run()
    assert (result.code, result.stderr.count("needs this build of cudamatrix")) == (3, 2)


@pytest.mark.torch
def test_a_run_finishes_when_a_worker_is_killed(cluster):
    """The worker stays dead."""
    project = on_ray(cluster, image=IMAGE)
    project.matrix(matrix={"n": list("12345678")}, build="echo $MATRIX_N >n; sleep 2", artifacts=["n"])
    process = project.start_run()
    wait_until(lambda: len(list(project.folder.glob("results/runs/*/cells/*.json"))) >= 2)
    kill(cluster.second)
    result = project.finish(process)
    assert (result.code, result.verdicts) == (0, [("pass", None)] * 8)
    assert [trouble["host"] for trouble in result.document["host_troubles"]] == ["two"]
    assert kept(result) == [{"n": f"{n}\n".encode()} for n in "12345678"]


@pytest.mark.torch
def test_losing_the_head_ends_the_run_with_errors(cluster):
    project = on_ray(cluster, image=IMAGE)
    project.matrix(matrix={"wait": ["300", "301", "302", "303"]}, build='sleep "$MATRIX_WAIT"')
    process = project.start_run()
    wait_until(cluster.daemons["one"].client.api.containers)
    kill(cluster.head)
    result = project.finish(process)
    assert (result.code, {cell["status"] for cell in result.cells}, len(result.cells)) == (3, {"error"}, 4)


@pytest.mark.torch
def test_a_transfer_that_is_cut_leaves_whole_files_or_none():
    """No two builds make the same file. A worker dies, then Ctrl-C comes, and then each node dies."""
    with new_cluster() as cluster:
        project = on_ray(cluster, "--runtime=local", "--fresh")
        project.env["CUDAMATRIX_CACHE"] = str(project.folder / "cache")
        project.matrix(build="head -c 1000 /dev/urandom >big; truncate -s 400M big; date +%N >>big", artifacts=["big"])
        nodes = {"one": cluster.first, "two": cluster.second}

        def copies(pattern):
            return list(cluster.root.glob(f"{pattern}/cache/scratch/*/runs/*/artifacts/*/big"))

        def cut(fault):
            process = project.start_run()
            wait_until(lambda: copies("projects/*"))
            sent = max(copies("*"), key=lambda path: path.stat().st_mtime)
            fault(process, nodes[sent.relative_to(cluster.root).parts[0]])
            result = project.finish(process)
            kept(result)
            assert not copies("projects/*")
            return result.code, [(cell["status"], len(cell["artifacts"])) for cell in result.cells]

        def kill_task(process, node):
            title = b"ray::" + cell_id.encode()
            kill_processes(
                lambda pid: os.getsid(pid) == node.pid and title in read_or_empty(Path(f"/proc/{pid}/cmdline"))
            )

        cell_id = project.command("plan", "m.yaml", "--json").cell["id"]
        assert cut(kill_task) == (0, [("pass", 1)])
        assert cut(lambda process, node: process.send_signal(signal.SIGINT)) == (130, [])
        assert not copies("*")
        assert cut(lambda process, node: kill(node)) == (0, [("pass", 1)])
        assert cut(lambda process, node: kill(node)) == (3, [("error", 0)])
