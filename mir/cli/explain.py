"""Tell what becomes of one line of the input in each pass, by which rules, and which nearly fit."""

import argparse
import sys

from mir.cli import OK
from mir.cli.common import add_compile_options, compile_options, read_input
from mir.errors import UsageError
from mir.explain.story import tell
from mir.explain.trace import trace


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", metavar="INPUT", help="a file, or - for standard input")
    parser.add_argument("--line", type=int, required=True, metavar="N", help="counted from 1")
    add_compile_options(parser)


def run(arguments: argparse.Namespace) -> int:
    options, line = compile_options(arguments), arguments.line
    module = read_input(arguments.input, arguments)
    count = module.source.data.count(b"\n")
    if not 1 <= line <= count:
        raise UsageError(f"--line must be from 1 to {count}, the last of {module.source.path}")
    traced = trace(module, **options)
    sys.stdout.write(tell(traced, line))
    if traced.error:
        print(flush=True)
        raise traced.error
    return OK
