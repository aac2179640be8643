"""python -m gputrace.notebook"""
import argparse
import shlex
import sys
from pathlib import Path

from . import kernel, traces


def parser() -> argparse.ArgumentParser:
    whole = argparse.ArgumentParser(prog="python -m gputrace.notebook",
                                    description="A Jupyter kernel that records its GPU memory.")
    commands = whole.add_subparsers(dest="command", required=True)
    install = commands.add_parser("install", help="register the kernel, for this Python")
    install.add_argument("--name", default="gputrace", help="its name in Jupyter (default: %(default)s)")
    install.add_argument("--display-name", help="its name in the menus")
    place = install.add_mutually_exclusive_group()
    place.add_argument("--user", action="store_true", help="register it for this user (the default)")
    place.add_argument("--sys-prefix", action="store_const", const=sys.prefix, dest="prefix",
                       help="register it in this Python's environment")
    place.add_argument("--prefix", metavar="DIR", help="register it in the environment at DIR")
    listing = commands.add_parser("traces", help="list the kernels' traces, the newest last")
    start = commands.add_parser("start", help="become the kernel; Jupyter runs this", allow_abbrev=False)
    for command in install, listing, start:
        command.add_argument("--traces", type=Path, metavar="DIR",
                             help="the folder of the traces (default: ~/.local/state/gputrace/kernels)")
    return whole


def install(options: argparse.Namespace) -> None:
    display_name = options.display_name or f"Python {sys.version_info[0]} ({options.name})"
    try:
        folder = kernel.install(options.name, display_name, options.prefix, options.traces)
    except ImportError as error:
        sys.exit(f"gputrace: {error}. The kernel needs ipykernel:\n"
                 f"    {shlex.quote(sys.executable)} -m pip install ipykernel")
    print(f'Registered the kernel "{display_name}" in {folder}. Choose it in the menu of kernels.\n'
          f"Its traces go to {options.traces or traces.default_home()}.")


def main() -> None:
    options, others = parser().parse_known_args()
    if others and options.command != "start":
        parser().error(f"unrecognized arguments: {' '.join(others)}")
    try:
        if options.command == "start":
            kernel.start(options.traces, others)
        elif options.command == "install":
            install(options)
        else:
            for folder in traces.folders_in(options.traces or traces.default_home()):
                if (folder / traces.TRACE_NAME).exists():
                    print(folder / traces.TRACE_NAME)
    except (OSError, ValueError) as error:
        sys.exit(f"gputrace: {error}")


if __name__ == "__main__":
    main()
