"""The lists that the target's combines go into."""

from mir.rewrite.rewriter import Rule

COMBINES: list[Rule] = []  # for the stage `combine`, and for `gmir opt -p combine`
LEGAL_COMBINES: list[Rule] = []  # only for code that has been legalized, and so is in words
