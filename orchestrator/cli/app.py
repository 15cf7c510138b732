"""The `cudamatrix` command."""

import atexit
import gc
import io
import os
import re
import signal
import sys
from importlib import import_module
from typing import Annotated

import typer

from orchestrator import __version__
from orchestrator.errors import CudamatrixError, ExitCode, InfrastructureError, InputError
from orchestrator.support.activity import has_stuck_threads
from orchestrator.support.text import legible

# Each is the function of that name in the module of that name. `--help` lists them in this order.
_COMMANDS = """demo init plan run explore merge smoke bisect fix reproduce diagnose report publish shell export
    doctor clean schema"""

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for name in _COMMANDS.split():
    app.command()(getattr(import_module(f"orchestrator.cli.{name}"), name))


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"cudamatrix {__version__}")
        raise typer.Exit


@app.callback()
def _top(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Find where a CUDA extension builds and runs, and where it breaks."""


def main() -> None:
    _restart_in_utf8()
    # Searching the imported modules for garbage, as they load and again at exit, is a fifth of a short command.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    _on_signals(_interrupt)
    try:
        _run_command()
    except SystemExit as ending:
        if has_stuck_threads.is_set():
            sys.stdout.flush()
            os._exit(int(ending.code or 0))
        raise


def _run_command() -> None:
    try:
        app(prog_name="cudamatrix")
    except KeyboardInterrupt:
        sys.exit(ExitCode.INTERRUPTED)
    except Exception as error:
        shown = error if isinstance(error, CudamatrixError) else _explained(error)
        if not shown:
            raise
        hint = f" {shown.hint}" if isinstance(shown, InfrastructureError) and shown.hint else ""
        print(f"{shown}{hint}", file=sys.stderr)
        sys.exit(shown.exit_code)


def _interrupt(*_: object) -> None:
    """Start the clean-up. A second signal must not cut that short; a third ends us at once."""

    def warn(*_: object) -> None:
        print("\nCleaning up. Press Ctrl-C again to leave the rest to the next run.", file=sys.stderr)
        _on_signals(signal.SIG_DFL)

    _on_signals(warn)
    raise KeyboardInterrupt


def _on_signals(handler: "signal._HANDLER") -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, handler)


def _restart_in_utf8() -> None:
    """Start again in UTF-8 mode, so that the caller's locale does not recode a step on its way to a cell."""
    if sys.getfilesystemencoding() != "utf-8":
        shown_as = {"PYTHONIOENCODING": sys.stdout.encoding} if sys.stdout else {}
        variables = {**shown_as, **os.environ, "PYTHONUTF8": "1"}
        os.execve(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]], variables)


def _explained(error: Exception) -> CudamatrixError | None:
    """The error to show for trouble with a file, or with text that is not UTF-8, which libraries wrap in their own."""
    if isinstance(error, OSError):
        remedy = "Check the space and the rights in the results folder and in CUDAMATRIX_CACHE."
        return InfrastructureError(f"{error}.", hint=remedy)
    if not (isinstance(error, UnicodeError) or re.search("surrogates not allowed|string_unicode", str(error))):
        return None
    given = [(f"The argument {legible(word)}", word) for word in sys.argv[1:]]
    given.append((f"The folder {legible(os.getcwd())}", os.getcwd()))
    given += [(f"The value of {legible(name)}", value) for name, value in os.environ.items()]
    suspect = next((name for name, text in given if legible(text) != text), f"Something that was read ({error})")
    return InputError(f"{suspect} is not UTF-8. Rename it, or convert it to UTF-8.")
