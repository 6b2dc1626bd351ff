"""LLVM IR's types, and the attributes that stand beside them."""

import re
from collections.abc import Callable

from mir.errors import Refusal, did_you_mean
from mir.ir import types
from mir.ir.layout import Layout
from mir.ir.module import Parameter
from mir.ir.types import FLOAT, INT, LABEL, VOID, Type
from mir.text.scanner import Scanner

METADATA, TOKEN, FUNCTION = Type("metadata"), types.struct(), Type("function")
SIMPLE_TYPES = {
    "void": VOID,
    "label": LABEL,
    "metadata": METADATA,
    "token": TOKEN,  # convergence tokens need no register
    **{f"i{bits}": types.scalar(bits).on(INT) for bits in (1, 8, 16, 32, 64)},
    **{name: types.scalar(bits).on(FLOAT) for bits, name in types.FLOAT_NAMES.items()},
}
UNSUPPORTED_TYPES = ("bfloat", "fp128", "x86_fp80", "ppc_fp128", "x86_amx", "x86_mmx")
# AMDGPU's intrinsics take these. They are read as their bits, which gmir can only move.
OPAQUE_FLOATS = {"bfloat": types.i16, "fp128": types.s128.on(INT)}
KEPT_ATTRIBUTES = (
    "inreg",
    "zeroext",
    "signext",
    "noalias",
    "sret",
    "readonly",
    "readnone",
    "nocapture",
)
ATTRIBUTES = {
    *KEPT_ATTRIBUTES,
    *"""align alignstack allocalign allocptr byref byval captures dead_on_return dead_on_unwind
    dereferenceable dereferenceable_or_null elementtype immarg inalloca initializes nest noext
    nofpclass nofree nonnull noundef preallocated range returned swiftasync swifterror swiftself
    writable writeonly""".split(),  # noqa: SIM905
}
_INTEGER_TYPE = re.compile(r"i\d{1,9}", re.ASCII)


class TypeParser:
    def __init__(self, layout: Layout, named: Callable[[str], Type | None]) -> None:
        self.layout, self.named = layout, named

    def starts(self, s: Scanner) -> bool:
        token = s.token
        if token in SIMPLE_TYPES or token in ("ptr", "target", "<", "[", "{", *UNSUPPORTED_TYPES):
            return True
        return token[:1] == "%" or bool(_INTEGER_TYPE.fullmatch(token))

    def parse(self, s: Scanner, before_callee: bool = False) -> Type:
        position = s.position
        try:
            type = self._base(s)
        except Refusal as refusal:
            s.fail(refusal.message, refusal.advice, position)
        while s.token in ("*", "addrspace", "("):  # typed pointers, from before LLVM 15
            if s.token == "(":
                s.skip_group()
                if before_callee and s.token not in ("*", "addrspace"):
                    break
                type = FUNCTION
            else:
                type = self.layout.pointer(self.address_space(s))
                s.expect("*")
        return type

    def value_type(self, s: Scanner) -> Type:
        position, type = s.position, self.parse(s)
        if not (type.bits or type.is_aggregate or type.is_handle):
            s.fail(f"a value cannot have the type {type}", position=position)
        return type

    def address_space(self, s: Scanner, default: int = 0) -> int:
        if not s.accept("addrspace"):
            return default
        s.expect("(")
        number = s.integer()
        s.expect(")")
        return number

    def attributes(self, s: Scanner, type: Type) -> Parameter:
        kept, byval, align = [], None, 0
        while s.token in ATTRIBUTES or s.token[:1] == '"':
            word = s.take()
            if word in KEPT_ATTRIBUTES:
                kept.append(word)
            if word == "align":
                parenthesis = s.accept("(")
                align = s.alignment()
                s.expect(*[")"] * parenthesis)
            elif word in ("byval", "byref"):
                s.expect("(")
                byval = self.value_type(s)
                s.expect(")")
                kept += [word] * (word == "byref")
            elif s.token == "(":
                s.skip_group()
            elif word[0] == '"' and s.accept("="):
                s.string()
        return Parameter(type, tuple(kept), byval, align)

    def _base(self, s: Scanner) -> Type:
        if s.token in SIMPLE_TYPES:
            return SIMPLE_TYPES[s.take()]
        if s.accept("ptr"):
            return self.layout.pointer(self.address_space(s))
        if _INTEGER_TYPE.fullmatch(s.token):
            return types.scalar(int(s.take()[1:])).on(INT)
        if s.token in OPAQUE_FLOATS and self.layout.triple.startswith("amdgcn"):
            return OPAQUE_FLOATS[s.take()]
        if s.token in UNSUPPORTED_TYPES:
            s.fail(f"the type {s.token} is not supported", "use half, float or double")
        if s.token[:1] == "%":
            position, name = s.position, s.name("%")
            if s.token in ("*", "addrspace"):  # only pointed to, perhaps from inside itself
                return VOID
            return self.named(name) or s.fail(f"undefined type %{name}", position=position)
        if s.token not in ("target", "<", "[", "{"):
            s.expected("a type", did_you_mean(s.token, [*SIMPLE_TYPES, "ptr"]))
        s.descend()
        type = self._composite(s, s.take())
        s.depth -= 1
        return type

    def _composite(self, s: Scanner, opener: str) -> Type:
        if opener == "target":
            s.expect("(")
            name = s.string()
            parameters: list[Type | int] = []
            while s.accept(","):
                parameters.append(s.integer() if s.at_number() else self.parse(s))
            s.expect(")")
            return types.handle(name, *parameters)
        if opener == "{" or (opener == "<" and s.accept("{")):
            fields = [self.value_type(s) for _ in s.items("}")]
            s.expect(*[">"] * (opener == "<"))
            return types.struct(*fields, packed=opener == "<")
        if s.token == "vscale":
            s.fail("scalable vectors are not supported")
        count = s.integer()
        s.expect("x")
        element = self.value_type(s)
        s.expect("]" if opener == "[" else ">")
        return types.array(count, element) if opener == "[" else types.vector(count, element)
