"""What the `llvm.amdgcn.*` intrinsics do besides giving a result. Any other may do anything."""

import functools
import re

from mir.ir.opcode import CONVERGENT, EFFECTS, READS

AMDGCN = "llvm.amdgcn."

# The traits of an intrinsic, by the first pattern that its name starts with.
_TRAITS = {
    r"\S*\.(nortn|load\.lds)": READS | EFFECTS | CONVERGENT,
    r"""rcp|rsq|sqrt|log|exp2|sin|cos|tanh|fract|frexp|ldexp|trig|class|div|fdiv|cvt(?!\.scale\.)
    |cube\w+|fmed3|fmul|fma|fmad|[us]bfe|sffbh|mul|mulhi|perm|lerp|alignbyte|m?q?sad|sat|ashr|add|pk
    |([fsu]|su)?dot\dc?|mbcnt|prng|bitop3|wavefrontsize|is|make|addrspacecast|groupstaticsize
    |kernarg|implicitarg|implicit|dispatch|queue|work(item|group)|cluster\.(id|workgroup)|wave\.id
    |lds\.kernel|reloc|s\.getpc|s\.buffer\.load|image\.getresinfo""": 0,
    r"""ballot|inverse|[if]cmp|read(first)?lane|writelane|permlane\w*|update|mov|wqm(?!\.demote)
    |softwqm|wwm|strict|set\.inactive|ds\.(b?permute|swizzle)|wave\.(reduce|shuffle)|s?mfmac?
    |s?wmmac?|cvt|s\.(wqm|quadmask|bitreplicate)|image\.getlod|interp|lds\.param|ps\.live|dead
    |if\.break""": CONVERGENT,
    r"""(raw|struct)(\.ptr)?\.t?buffer\.load|image\.(load|msaa|sample|gather4|bvh8?)|live\.mask
    |lds\.direct|ds\.(load|read)\.tr\d+|(global|flat)\.load\.(tr\d*|monitor)
    |cluster\.load\.b\d+""": READS | CONVERGENT,
}


@functools.lru_cache(maxsize=1024)
def amdgcn_traits(name: str) -> int:
    """The name is without its prefix."""
    for start, traits in _TRAITS.items():
        if re.match(rf"({start})(\.|$)", name, re.VERBOSE):
            return traits
    return READS | EFFECTS | CONVERGENT


def only_reads(name: str) -> bool:
    """LLVM's opcodes cannot tell a load from an operation with effects, but its name can."""
    return name.startswith(AMDGCN) and amdgcn_traits(name[len(AMDGCN) :]) == READS | CONVERGENT
