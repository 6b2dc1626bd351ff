"""Print a module as MIR, after a stage or after the named passes. The text compiles onward."""

import argparse

from mir.cli import OK
from mir.cli.common import (
    add_compile_options,
    add_report_options,
    compile_options,
    refuse_overwriting,
    reporting,
    write_output,
)
from mir.options import STAGES
from mir.pipeline import PASSES, find_pass, transform


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", metavar="INPUT", help="a file, or - for standard input")
    parser.add_argument(
        "-o", "--output", default="-", metavar="OUT", help="the default is standard output"
    )
    parser.add_argument("-p", "--passes", default="", metavar="A,B,...", help=", ".join(PASSES))
    parser.add_argument(
        "--stop-after", choices=STAGES, default="read", metavar="STAGE", help=", ".join(STAGES)
    )
    add_compile_options(parser)
    add_report_options(parser)


def run(arguments: argparse.Namespace) -> int:
    passes, options = arguments.passes.replace(",", " ").split(), compile_options(arguments)
    for name in passes:
        find_pass(name)
    refuse_overwriting(arguments.output, arguments.input)
    with reporting(arguments.input, arguments) as module:
        text = str(transform(module, passes=passes, stop_after=arguments.stop_after, **options))
    write_output(arguments.output, text.encode())
    return OK
