"""What a cell can reach."""

from contextlib import suppress

import docker

from tests.helpers.project import containers_of, wait_until

WAIT = "touch /tmp/waiting; while test -e /tmp/waiting; do sleep 0.05; done"
POWERS = ("Privileged", "CapAdd", "Binds", "VolumesFrom", "Devices", "SecurityOpt", "PidMode", "UsernsMode")
TEXT = "-a b é $(touch made);'\"`touch made`"


def test_no_container_has_a_hold_on_its_host(in_docker, engine):
    """That of a template's RUN and that of the steps each wait to be looked at."""
    in_docker.write("t.j2", f"FROM {{{{ image }}}}\nRUN {WAIT}\n")
    in_docker.write("source/a.c", "")
    no_engine = 'test ! -e /var/run/docker.sock -a -z "$DOCKER_HOST"'
    in_docker.matrix(source={"path": "source"}, environment={"template": "t.j2"}, build=[WAIT, no_engine])
    process, seen = in_docker.start_run(), {}

    def look():
        for each in containers_of(engine, process):
            with suppress(docker.errors.APIError):
                seen[each["Id"]] = engine.api.inspect_container(each["Id"])
                engine.api.exec_start(engine.api.exec_create(each["Id"], ["rm", "-f", "/tmp/waiting"]))
        return process.poll() is not None

    wait_until(look)
    assert in_docker.finish(process).verdicts == [("pass", None)] and len(seen) >= 2
    for container in seen.values():
        assert not [power for power in POWERS if container["HostConfig"].get(power)]
        assert {mount["Type"] for mount in container["Mounts"]} <= {"volume"}


def test_odd_names_stay_text_and_a_link_in_the_source_leads_no_file_out(project):
    outside = project.write("outside/kept", "").parent
    repository = "mon dépôt"
    project.commit({TEXT: "source"}, repository=repository)
    (project.folder / repository / "mes tests").symlink_to(outside)
    project.commit({}, repository=repository)
    project.git("tag", tag := "é$(touch${IFS}made);'", repository=repository)
    project.write("mes tests/kept", "file")
    result = project.run(
        "--results=mes résultats",
        source={"git": repository, "paths": [TEXT, "mes tests"]},
        matrix={"commit": tag, "name": TEXT},
        files=["mes tests/kept"],
        build=['grep source "./$MATRIX_NAME"', "grep file 'mes tests/kept'", "test ! -e made -a ! -L 'mes tests'"],
    )
    assert result.verdicts == [("pass", None)]
    assert (outside / "kept").read_text() == "" and not list(project.folder.rglob("made"))


def test_a_space_in_the_caches_path_stops_only_a_local_toolchain(local):
    local.env["CUDAMATRIX_CACHE"] = str(local.folder / "mon cache é")
    result = local.run(matrix={"include": [{"n": 1}, {"gcc": 12}]}, build="echo $MATRIX_N")
    assert result.verdicts == [("pass", None), ("error", "environment")]
    assert "has a space" in result.cells[1]["diagnosis"]["line"]
