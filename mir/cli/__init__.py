"""The `gmir` command. Each subcommand is a module with `add_arguments` and `run`."""

import argparse
import atexit
import gc
import importlib
import os
import sys
from collections.abc import Sequence

import mir
from mir import plugins
from mir.errors import CompileError, UsageError
from mir.jit import tier

OK, BAD_INPUT, BAD_USAGE, BUG, INTERRUPTED = 0, 1, 2, 70, 130

COMMANDS = {
    "compile": "compile GMIR fixtures, LLVM IR or bitcode",
    "opt": "print MIR after a stage or some passes",
    "run": "run a kernel or a function, in the interpreter or on a device",
    "explain": "tell what becomes of one line, and by which rules",
    "explore": "write a web page that shows every stage and rewrite",
    "rules": "list the rules, or check them against the interpreter",
    "exercise": "write an exercise's starter file, or check your answer",
    "warm": "compile the hot loops to machine code, for large inputs",
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Without `arguments`, this is the whole process."""
    if arguments is not None:
        return _run(arguments)
    gc.set_threshold(1_000_000)  # little here is garbage, and looking for it is slow
    status = _run(sys.argv[1:])
    gc.freeze()
    if sys.argv[1:2] == ["compile"] and tier.native and "multiprocessing" not in sys.modules:
        atexit.register(os._exit, status)  # freeing large caches piece by piece takes 5% longer
    return status


def _run(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="gmir", description="A machine-IR back end for GPU kernels."
    )
    parser.add_argument("--version", action="version", version=f"gmir {mir.__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    chosen = arguments[0] if arguments and arguments[0] in COMMANDS else None
    if chosen is None:
        for name, summary in COMMANDS.items():
            commands.add_parser(name, help=summary)
        parser.parse_args(arguments)
        return BAD_USAGE
    command = importlib.import_module(f"mir.cli.{chosen}")
    parser = argparse.ArgumentParser(prog=f"gmir {chosen}", description=command.__doc__)
    command.add_arguments(parser)
    try:
        status: int = command.run(parser.parse_intermixed_args(arguments[1:]))
        sys.stdout.flush()
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:  # the reader has all that it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return BAD_INPUT
    except Exception as error:
        status, message = describe(error)
        print(message, file=sys.stderr)
    return status


def describe(error: Exception) -> tuple[int, str]:
    """The exit status and the message for an exception."""
    if isinstance(error, CompileError):
        return BAD_INPUT, str(error)
    if isinstance(error, UsageError):
        return BAD_USAGE, f"gmir: error: {error}"
    if os.environ.get("GMIR_TRACEBACK") != "1" and (located := plugins.locate(error)):
        return BAD_INPUT, str(located)
    if isinstance(error, OSError):
        return BAD_INPUT, f"{error.filename or 'gmir'}: error: {error.strerror or error}"
    if isinstance(error, MemoryError):
        return BAD_INPUT, "gmir: error: out of memory"
    if os.environ.get("GMIR_TRACEBACK") == "1":
        raise error
    advice = "This is a bug in gmir. Please report it, with the input and GMIR_TRACEBACK=1 set."
    if plugins.FILES:
        advice = f"This is a bug in gmir, or in what {', '.join(plugins.FILES)} has built."
        advice += " GMIR_VERIFY=1 checks each pass, and GMIR_TRACEBACK=1 shows where it stopped."
    return BUG, f"gmir: internal error: {type(error).__name__}: {error}\n{advice}"
