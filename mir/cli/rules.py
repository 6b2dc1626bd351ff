"""List the rules, or check the combines and lowerings against the interpreter."""

import argparse
import sys

from mir.catalog import require_known, rules_of
from mir.cli import BAD_INPUT, OK
from mir.cli.common import add_rule_options, prepare_rules
from mir.errors import UsageError
from mir.rewrite.rewriter import Rule
from mir.target import DEFAULT_TARGET, MODULES, find_target

CLOSER_LOOK = 10  # times the usual effort, for a rule that is named or loaded


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="only these rules; a check then looks closer")
    add("-t", "--target", default=DEFAULT_TARGET, help=", ".join(MODULES))
    add("--check", action="store_true", help="print a counterexample for each wrong rule")
    add("--effort", type=int, default=1, metavar="N", help="check N times as many cases")
    add_rule_options(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.effort < 1:
        raise UsageError("--effort needs a number from 1 up")
    disabled = prepare_rules(arguments)
    target, names = find_target(arguments.target), arguments.names
    require_known(names, arguments.target)
    rules = [
        rule
        for rule in rules_of(target)
        if rule.key not in disabled and (rule.name in names or not names)
    ]
    if arguments.check:
        return _check(rules, bool(names), arguments.effort)
    width = max([len(rule.name) for rule in rules], default=0)
    for rule in {rule.function: rule for rule in rules}.values():
        print(f"{rule.kind:9}  {rule.name:{width}}  {rule.description}  ({rule.place})")
    return OK


def _check(rules: list[Rule], are_named: bool, effort: int) -> int:
    from mir.check import CHECKED_KINDS, check_rule

    checked = [rule for rule in rules if rule.kind in CHECKED_KINDS]
    if are_named and not checked:
        raise UsageError("only combines and lowerings can be checked")
    wrong: dict[str, None] = {}
    count, instances, runs = len({rule.function for rule in checked}), 0, 0
    for rule in sorted(checked, key=lambda rule: rule.is_shipped):
        looks_closer = are_named or not rule.is_shipped
        verdict = check_rule(rule, effort * CLOSER_LOOK if looks_closer else effort)
        instances, runs = instances + verdict.instances, runs + verdict.runs
        if verdict.complaint and rule.name not in wrong:
            wrong[rule.name] = None
            print(verdict.complaint, end="", flush=True)
    if wrong:
        listed = ", ".join(wrong)
        print(f"gmir: error: {len(wrong)} of {count} rules fail: {listed}", file=sys.stderr)
        return BAD_INPUT
    passing = "1 rule passes" if count == 1 else f"{count} rules pass"
    print(f"{passing}: {runs} runs of {instances} instances")
    return OK
