"""The options that every command that compiles takes, and reading and writing its files."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mir import limits, plugins
from mir.errors import UsageError
from mir.files import write_atomically
from mir.ir.module import Module
from mir.observing import observed
from mir.options import Options
from mir.target import MODULES, find_target
from mir.text.reading import parse, read


def add_compile_options(parser: argparse.ArgumentParser, several_targets: bool = False) -> None:
    add = parser.add_argument
    targets = f"{', '.join(MODULES)}; the default follows the module's triple"
    add("-t", "--target", action="append" if several_targets else "store", help=targets)
    add("-O", dest="optimize", choices=("0", "1"), help="-O0 does only what the target needs")
    add("--entry", metavar="NAME", help="keep only this function, as a kernel, and what it uses")
    add("--local-size", metavar="X[,Y[,Z]]", help="fix the work-group size")
    add("--local-arg-bytes", metavar="N", help="the size of each local pointer parameter's memory")
    add("--input-triple", metavar="TRIPLE", help="whose address-space numbers the input uses")
    add("--max-registers", metavar="N", help="on amdgpu, spill what needs more of a kind than this")
    add("--spirv-version", metavar="V", help="1.0 to 1.6; the default is the lowest that will do")
    add(
        "--shader-model",
        metavar="V",
        help="6.0 to 6.8; else the triple's, or the lowest that will do",
    )
    add("--cpu", metavar="NAME", help="the AMD processor; code is written only for gfx1100")
    add("-g", dest="debug", action="store_const", const=True, help="add source lines to SPIR-V")
    add_rule_options(parser)


def add_rule_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--load",
        action="append",
        default=[],
        metavar="FILE.py",
        help="add a file's rules, passes, targets",
    )
    add(
        "--disable-rule",
        dest="disabled_rules",
        action="append",
        metavar="NAME",
        help="do without a rule",
    )


def add_report_options(parser: argparse.ArgumentParser) -> None:
    for flag, what in {
        "--print-after-all": "the MIR after each pass that changes it",
        "--time-passes": "how long each pass takes",
        "--stats": "how many instructions each pass leaves, and how often each rule fires",
    }.items():
        parser.add_argument(flag, action="store_true", help=f"print {what}")


@contextmanager
def reporting(name: str, arguments: argparse.Namespace) -> Iterator[Module]:
    """Read an input, and report what the options ask about the passes that run on it inside."""
    wanted = arguments.print_after_all, arguments.time_passes, arguments.stats
    if not any(wanted):
        yield read_input(name, arguments)
        return
    from mir.explain.reports import Reports

    reports = Reports(*wanted, has_stages=not getattr(arguments, "passes", ""))
    module = read_input(name, arguments)
    reports.finished("read", module)
    with observed(module, reports):
        yield module
    reports.finished("emit")
    sys.stderr.write(reports.summary(module.source.path))


def prepare_rules(arguments: argparse.Namespace) -> tuple[str, ...]:
    """Load the user's files, and give the keys of the disabled rules. Each process does this."""
    for path in arguments.load:
        plugins.load(path)
    if names := Options.checked(disabled_rules=arguments.disabled_rules).disabled_rules:
        from mir.catalog import keys_to_disable

        return keys_to_disable(names, arguments.target)
    return ()


def compile_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """The keyword arguments for `mir.compile`."""
    given = {field: getattr(arguments, field) for field in Options._fields}
    if disabled := prepare_rules(arguments):
        given["disabled_rules"] = disabled
    if arguments.target is not None:
        find_target(arguments.target)
    return Options.checked(**given)._asdict()


def read_input(name: str, arguments: argparse.Namespace) -> Module:
    if name == "-":
        return parse(
            sys.stdin.buffer.read(limits.FILE_BYTES + 1),
            "<stdin>",
            arguments.input_triple,
            arguments.target,
        )
    return read(name, arguments.input_triple, arguments.target)


def refuse_overwriting(output: str, name: str) -> None:
    if (
        "-" not in (output, name)
        and Path(output).exists()
        and Path(name).exists()
        and Path(output).samefile(name)
    ):
        raise UsageError(f"the output '{output}' is an input")


def write_output(output: str, data: bytes) -> None:
    if output == "-":
        sys.stdout.buffer.write(data)
        return
    try:
        write_atomically(Path(output), data)
    except OSError as error:
        raise OSError(error.errno, f"cannot write it: {error.strerror}", output) from None
