"""Finds every rule that a target uses."""

from collections.abc import Collection

from mir.errors import UsageError, did_you_mean
from mir.passes.combine import combines_for, intrinsic_combines_for
from mir.passes.legalize.registry import shared_rules
from mir.rewrite.rewriter import Rule
from mir.target import Target, find_target, target_names


def rules_of(target: Target) -> list[Rule]:
    """In the order of the stages. A function that is registered twice appears twice."""
    combines = [*combines_for(target), *intrinsic_combines_for(target)]
    return [*combines, *shared_rules(), *target.rules()]


def require_known(names: Collection[str], target: str | None) -> list[Rule]:
    """The rules with these names. With no target, a rule of any target will do."""
    if not names:
        return []
    targets = map(find_target, [target] if target else target_names())
    rules = [rule for each in targets for rule in rules_of(each)]
    known = {name for rule in rules for name in (rule.name, rule.key)}
    for name in names:
        if name not in known:
            advice = did_you_mean(name, known) or "'gmir rules' lists them"
            raise UsageError(f"unknown rule '{name}'; {advice}")
    return [rule for rule in rules if rule.name in names or rule.key in names]


def keys_to_disable(names: Collection[str], target: str | None) -> tuple[str, ...]:
    """A name means gmir's own rule if there is one, and else the loaded one."""
    rules = sorted(require_known(names, target), key=lambda rule: rule.is_shipped)
    keys = {rule.name: rule.key for rule in rules}
    return tuple(sorted({keys.get(name, name) for name in names}))
