"""The `llvm.amdgcn.*` intrinsics keep their names. This says which of them have effects."""

import functools
import re

from mir.ir import opcodes as op
from mir.ir.opcode import Opcode

_PURE = r"""(rcp|rsq|sqrt|log|exp2|sin|cos|tanh|fract|frexp|ldexp|trig|class|div|cvt|cube\w+|fmed3
    |fmul|fma|fmad|[us]bfe|sffbh|mul|mulhi|perm|lerp|alignbyte|m?q?sad|[fsu]u?dot\d|mbcnt|prng
    |bitop3|wavefrontsize|is|make|groupstaticsize|kernarg|implicitarg|dispatch|queue)(\.|$)"""
_ACROSS_LANES = r"""(ballot|inverse|[if]cmp|read(first)?lane|writelane|permlane\w*|update|mov|wqm
    |ds\.(b?permute|swizzle)|wave\.reduce|s?mfmac?|s?wmmac?)(\.|$)"""


@functools.lru_cache(maxsize=1024)
def opcode_for(name: str) -> Opcode:
    """The name is without `llvm.amdgcn.`. One that is not known may do anything."""
    if re.match(_PURE, name, re.VERBOSE):
        return op.G_INTRINSIC
    if re.match(_ACROSS_LANES, name, re.VERBOSE):
        return op.G_INTRINSIC_CONVERGENT
    return op.G_INTRINSIC_CONVERGENT_W_SIDE_EFFECTS
