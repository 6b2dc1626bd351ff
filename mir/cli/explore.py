"""Write one HTML page that shows every stage, rewrite and control-flow graph of a compilation."""

import argparse
import sys
from pathlib import Path

from mir.cli import BAD_INPUT, OK
from mir.cli.common import (
    add_compile_options,
    compile_options,
    read_input,
    refuse_overwriting,
    write_output,
)
from mir.explain.page import page
from mir.explain.trace import trace
from mir.text.reading import parse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("input", metavar="INPUT", help="a file, or - for standard input")
    add("-o", "--output", metavar="PAGE.html", help="the default is the input's name, with .html")
    add_compile_options(parser, several_targets=True)


def run(arguments: argparse.Namespace) -> int:
    name, traces, source = arguments.input, [], None
    output = arguments.output or ("-" if name == "-" else f"{Path(name).stem}.html")
    refuse_overwriting(output, name)
    for target in dict.fromkeys(arguments.target or [None]):
        arguments.target = target
        options = compile_options(arguments)
        if source is None or name != "-":
            module = read_input(name, arguments)
        else:  # standard input can be read only once
            module = parse(source.data, source.path, arguments.input_triple, target)
        source = module.source
        traces.append(trace(module, **options))
    write_output(output, page(traces).encode())
    failed = [each for each in traces if each.error]
    for each in failed:
        note = f"gmir: note: for {each.target.name}, the page ends at this error"
        print(each.error, note, sep="\n", file=sys.stderr)
    return BAD_INPUT if failed else OK
