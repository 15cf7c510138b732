"""The caller's settings as a container gets them: files in a volume, and variables for each command.

A commit keeps neither a volume nor the variables of an exec, so none of this reaches an image.
"""

from dataclasses import dataclass

from docker.utils.config import load_general_config
from docker.utils.proxy import ProxyConfig

from orchestrator.runtimes.docker.uploads import tar_stream
from orchestrator.runtimes.host_settings import HostSettings
from orchestrator.support.activity import Activity

FOLDER = "/run/cudamatrix"

_LARGEST_WHEELHOUSE = 256 << 20  # every container gets a copy


@dataclass(frozen=True)
class InjectedSettings:
    archive: bytes
    variables: dict[str, str]
    index_digest: str


def borrow(settings: HostSettings) -> InjectedSettings:
    proxies = ProxyConfig.from_dict(load_general_config().get("proxies", {}).get("default", {})).get_environment()
    variables = {name: str(value) for name, value in proxies.items()} | settings.with_bundle_at(f"{FOLDER}/ca.pem")
    files = {}
    if settings.ca_bundle:
        files = {"ca.pem": settings.ca_bundle, "apt.conf": f'Acquire::https::CaInfo "{FOLDER}/ca.pem";\n'.encode()}
        variables["APT_CONFIG"] = f"{FOLDER}/apt.conf"
    if links := variables.pop("PIP_FIND_LINKS", "").split():
        fits = sum(wheel.stat().st_size for wheel in settings.wheelhouse) <= _LARGEST_WHEELHOUSE
        wheels = settings.wheelhouse if fits else []
        files |= {f"wheels/{wheel.name}": wheel.read_bytes() for wheel in wheels}
        remote = [link for link in links if "://" in link and not link.startswith("file:")]
        variables["PIP_FIND_LINKS"] = " ".join(remote + ([f"{FOLDER}/wheels"] if wheels else []))

    return InjectedSettings(b"".join(tar_stream(files, Activity())), variables, settings.index_digest)
