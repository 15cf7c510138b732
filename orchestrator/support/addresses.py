"""Where an address leads: a URL, git's `host:path` shorthand, a path or a host's name."""

import ipaddress


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
