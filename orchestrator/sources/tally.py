"""The limits on what a release's archive holds."""

from orchestrator.support.activity import Activity

LARGEST = 8 << 30
MOST_MEMBERS = 500_000


class Tally:
    """Counts declared sizes: neither a tar nor a zip gives more bytes than it declares."""

    def __init__(self, activity: Activity) -> None:
        self._activity = activity
        self._bytes = self._members = 0

    def add(self, size: int, members: int = 0) -> None:
        self._activity.cancellation.check()
        self._bytes += size
        self._members += members
        if self._bytes > LARGEST or self._members > MOST_MEMBERS:
            raise ValueError(f"it holds more than {LARGEST >> 30} GiB or {MOST_MEMBERS:,} files")
