"""The top level of an LLVM IR module: the triple, types, globals, signatures and metadata."""

import re
from typing import Any

from mir import limits
from mir.errors import Refusal, Source, did_you_mean
from mir.ir.layout import Layout, layout_of
from mir.ir.module import NOT_IEEE, STRICT_FLOATS, WAVE64, Function, Global, Parameter
from mir.ir.types import VOID, Type, handle
from mir.text.lexer import Lexer, lex_llvm
from mir.text.llvm.metadata import MODES, Metadata
from mir.text.llvm.types import METADATA, TypeParser
from mir.text.scanner import NAME, Scanner, readable

LINKAGES = (
    *("private", "internal", "external", "available_externally", "linkonce", "linkonce_odr"),
    *("weak", "weak_odr", "common", "appending", "extern_weak"),
)
KERNEL_CONVENTIONS = ("spir_kernel", "amdgpu_kernel", "ptx_kernel")
KEPT_FUNCTION_ATTRIBUTES = ("noinline", "alwaysinline", "optnone")
SHADER_CONVENTIONS = (
    *("amdgpu_ps", "amdgpu_vs", "amdgpu_gs", "amdgpu_hs", "amdgpu_es", "amdgpu_ls", "amdgpu_cs"),
    *("amdgpu_cs_chain", "amdgpu_cs_chain_preserve"),
)
IGNORED_ENTITIES = ("source_filename", "target", "module", "uselistorder", "uselistorder_bb")
KERNEL_TWIN = "__clang_ocl_kern_imp_"

# These split a signature into pieces that recur, so that each is parsed once.
_SYMBOL = re.compile(rf'@("[^"\n]*"|{NAME}+)\s*\(', re.ASCII)
_PLAIN_PARAMETER = re.compile(rf"\s*((?:[^,%(){{\"\n;]++|\([^()]*\))++)(%{NAME}+)?([,)])", re.ASCII)
_DEFAULT_SPACE_GLOBAL = re.compile(
    rb'@(?!llvm\.|__spirv_BuiltIn)("[^"\n]*"|\S+)\s*=\s*(\w+\s+|addrspace\(0\)\s*)*?(global|constant)\s'
)
_NODE_NUMBER = re.compile(r"(?<=!)\d+")


class Header:
    """What reading a function's body needs of its `define` line."""

    def __init__(self, entity: int, types: tuple[Type, ...], names: list[str]) -> None:
        self.entity, self.types, self.names = entity, types, names


class Declarations:
    def __init__(
        self, source: Source, lexer: Lexer, span: range, triple: str | None, default_triple: str
    ) -> None:
        self.source, self.lexer = source, lexer
        self.is_whole = lex_llvm(lexer, span.start, span.stop)
        self.functions: dict[str, Function] = {}
        self.globals: dict[str, Global] = {}
        self.headers: dict[str, Header] = {}
        self._type_entities: dict[str, int] = {}
        self._named_types: dict[str, Type | None] = {}
        self._type_depth = 0
        self._groups: dict[str, dict[str, str]] = {}
        self._pieces: dict[str, Any] = {}
        self._target: dict[str, tuple[str, int]] = {}
        self._constant_buffers: int | None = None  # the entity that lists their members
        self._modes: int | None = None  # the entity that lists execution modes
        self._constructors: int | None = None  # the entity that lists them
        symbols = [entity for entity in range(len(lexer.entity_start)) if self._sort(entity)]
        self.layout = self._layout(triple, default_triple, symbols)
        self.types = TypeParser(self.layout, self.named_type)
        self.metadata = Metadata(source, lexer, self.types)
        for entity in symbols:
            s = self._scanner(entity)
            try:
                self._global(s, entity) if s.token[0] == "@" else self._function(s, entity)
            except Refusal as refusal:
                s.fail(refusal.message, refusal.advice, 0)
        if self._constructors is not None:
            self._check_constructors(self._scanner(self._constructors))
        if self._modes is not None:
            self.metadata.attach_modes(self._scanner(self._modes), self.functions)
        if self._constant_buffers is not None:
            self.metadata.attach_members(self._scanner(self._constant_buffers), self.globals)

    def check_whole(self) -> None:
        if not self.is_whole:
            end = len(self.source.data.rstrip())
            raise self.source.error_at(end, "the file ends inside a function", "is it cut off?")

    def _check_constructors(self, s: Scanner) -> None:
        """The host can launch a constructor that is a kernel. Nothing would run another."""
        while s.token:
            function = self.functions.get(readable(s.token[1:])) if s.token[0] == "@" else None
            if function and not function.is_kernel:
                advice = "give the globals constant initializers, or call it from a kernel"
                s.fail(f"nothing would run the global constructor @{function.name}", advice)
            s.take()

    def _scanner(self, entity: int) -> Scanner:
        return Scanner(self.source, self.lexer.entity_start[entity], self.lexer.entity_end[entity])

    def _sort(self, entity: int) -> bool:
        """Note what symbols may depend on, wherever it stands. Returns True for a symbol."""
        if self.source.data.startswith(
            (b"@", b"define ", b"declare "), self.lexer.entity_start[entity]
        ):
            return True
        s = self._scanner(entity)
        if s.token[0] == "%":
            self._type_entities[s.name("%")] = entity
            s.expect("=", "type")
        elif s.accept("attributes"):
            group = s.take()
            s.expect("=", "{")
            self._groups[group] = self._attributes(s)
            s.expect("}")
        elif s.token == "target" and s.peek() in ("triple", "datalayout"):
            _, key, _ = s.take(), s.take(), s.expect("=")  # type: ignore[func-returns-value]
            self._target[key] = s.string(), self.lexer.entity_line[entity]
        elif s.token == f"!{MODES}":
            self._modes = entity
        elif s.token == "!hlsl.cbs":
            self._constant_buffers = entity
        elif s.token in ("define", "declare"):
            return True
        elif s.token not in IGNORED_ENTITIES and s.token[0] not in "!$^":
            advice = did_you_mean(s.token, ("define", "declare", "attributes", *IGNORED_ENTITIES))
            s.expected("a function, a global, a type or metadata", advice)
        return False

    def _layout(self, override: str | None, default_triple: str, symbols: list[int]) -> Layout:
        triple, triple_line = self._target.get("triple", (default_triple, 1))
        description, line = self._target.get("datalayout", ("", triple_line))
        try:
            layout = layout_of(override or triple, description)
            starts = (self.lexer.entity_start[entity] for entity in symbols)
            if any(_DEFAULT_SPACE_GLOBAL.match(self.source.data, start) for start in starts):
                return layout.with_default_space_globals()
            return layout
        except Refusal as refusal:
            raise self.source.refuse(line, refusal) from None

    def named_type(self, name: str) -> Type | None:
        if name in self._type_entities and name not in self._named_types:
            s = self._scanner(self._type_entities[name])
            s.depth, self._type_depth = self._type_depth, self._type_depth + 1
            s.descend()
            self._named_types[name] = None
            s.take()
            s.expect("=", "type")
            self._named_types[name] = handle(name) if s.accept("opaque") else self.types.parse(s)
            s.expect_end()
            self._type_depth -= 1
        elif name in self._named_types and self._named_types[name] is None:
            raise Refusal(f"the type %{name} contains itself")
        return self._named_types.get(name)

    def _claim(self, s: Scanner, name: str) -> None:
        if name in self.functions or name in self.globals:
            s.fail(f"@{name} is defined twice", position=0)
        if "\0" in name or len(name) > limits.NAME_LENGTH:
            s.fail(f"a name has at most {limits.NAME_LENGTH} characters, and no NUL", position=0)

    def _global(self, s: Scanner, entity: int) -> None:
        from mir.text.llvm.initializers import InitializerParser

        name, linkage, space = s.name("@"), "", 0
        if name == "llvm.global_ctors":
            self._constructors = entity
        if name.startswith("llvm."):
            return
        self._claim(s, name)
        s.expect("=")
        while s.token not in ("global", "constant"):
            if s.token in ("alias", "ifunc", "thread_local"):
                s.fail(f"'{s.token}' is not supported")
            if not s.at_word() or self.types.starts(s):
                s.expected("'global' or 'constant'")
            if s.token == "addrspace":
                space = self.types.address_space(s)
            elif (word := s.take()) in LINKAGES:
                linkage = word
        is_constant, type = s.take() == "constant", self.types.value_type(s)
        self.layout.size_of(type)
        is_external = linkage in ("external", "extern_weak")
        initializer = None if is_external else InitializerParser(s, self.types).data(type)
        align = 0
        if s.token and s.token[0] != "#":
            s.expect(",")
        metadata = self.metadata.attachments(s.text[s.position :])
        while s.token:
            if s.take() == "align":
                align = s.alignment()
        pointer, line = self.layout.pointer(space), self.lexer.entity_line[entity]
        self.globals[name] = Global(
            name,
            type,
            pointer,
            initializer,
            is_constant,
            linkage or "external",
            align,
            metadata,
            line,
        )

    def _function(self, s: Scanner, entity: int) -> None:
        found = _SYMBOL.search(s.text) or s.fail("expected a function's name and its parameters")
        name, is_defined = readable(found[1]), s.token == "define"
        if name.startswith("llvm.") and not is_defined:
            return
        self._claim(s, name)
        prefix = s.text[: found.start()]
        if prefix not in self._pieces:
            self._pieces[prefix] = self._prefix(s)
        linkage, is_kernel, is_shader, results = self._pieces[prefix]
        parameters, names, is_variadic = self._parameters(s, found.end())
        rest = s.text[s.position :]
        key = ")" + _NODE_NUMBER.sub("", rest)
        if key not in self._pieces:
            self._pieces[key] = self._attributes(s)
            s.expect_end()
        attributes, metadata = self._pieces[key], self.metadata.attachments(rest)
        if "hlsl.numthreads" in attributes:
            sizes = re.findall(r"\d{1,9}", attributes["hlsl.numthreads"])
            metadata["reqd_work_group_size"] = tuple(map(int, sizes))
        leaves = [leaf for each in parameters for leaf in self._leaves(each)]
        self.functions[name] = Function(
            name,
            tuple(leaves),
            results,
            is_defined,
            is_kernel or "hlsl.shader" in attributes,
            is_variadic,
            "internal" if name.startswith(KERNEL_TWIN) and is_defined else linkage,
            (
                *[each for each in KEPT_FUNCTION_ATTRIBUTES if each in attributes],
                *self._modes_of(attributes, is_shader),
            ),
            metadata,
            self.lexer.entity_line[entity],
        )
        if is_defined:
            self.headers[name] = Header(entity, tuple([each.type for each in parameters]), names)

    def _modes_of(self, attributes: dict[str, str], is_shader: bool) -> list[str]:
        """The attributes that change what AMDGPU's intrinsics do."""
        if not self.layout.triple.startswith("amdgcn"):
            return []
        holds = {
            STRICT_FLOATS: STRICT_FLOATS in attributes,
            NOT_IEEE: attributes.get("amdgpu-ieee", "false" if is_shader else "") == "false",
            WAVE64: "+wavefrontsize64" in attributes.get("target-features", ""),
        }
        return [attribute for attribute in holds if holds[attribute]]

    def _leaves(self, parameter: Parameter) -> list[Parameter]:
        if not parameter.type.is_aggregate:
            return [parameter] * (parameter.type is not METADATA)
        return [Parameter(leaf) for leaf, _ in self.layout.leaves(parameter.type)]

    def _prefix(self, s: Scanner) -> tuple[str, bool, bool, tuple[Type, ...]]:
        words = []
        while s.token and s.token[0] != "@" and not self.types.starts(s):
            words.append(s.take())
            if s.token == "(":
                s.skip_group()
        type = self.types.parse(s)
        if s.token[:1] != "@":
            s.expected("the function's name")
        results = () if type is VOID else tuple(leaf for leaf, _ in self.layout.leaves(type))
        linkage = next((word for word in words if word in LINKAGES), "external")
        is_kernel = any(word in KERNEL_CONVENTIONS for word in words)
        return linkage, is_kernel, any(word in SHADER_CONVENTIONS for word in words), results

    def _parameters(self, s: Scanner, position: int) -> tuple[list[Parameter], list[str], bool]:
        """Leaves the scanner after the closing parenthesis. A missing name is empty."""
        parameters: list[Parameter] = []
        names: list[str] = []
        while True:
            plain = _PLAIN_PARAMETER.match(s.text, position)
            if plain and plain[1] in self._pieces:
                parameter, name, closer = self._pieces[plain[1]], plain[2] or "", plain[3]
                position = plain.end()
            else:
                s.seek(position)
                is_variadic = s.accept("...")
                if is_variadic or (not parameters and s.token == ")"):
                    s.expect(")")
                    return parameters, names, is_variadic
                parameter = self.types.attributes(s, self.types.parse(s))
                name = s.take().replace('"', "") if s.token[:1] == "%" else ""
                closer, position = s.token, s.position + 1
                if closer not in (",", ")"):
                    s.expected("',' or ')'")
                if plain and plain.end() == position:
                    self._pieces[plain[1]] = parameter
            parameters.append(parameter)
            names.append(name)
            if closer == ")":
                s.seek(position)
                return parameters, names, False

    def _attributes(self, s: Scanner) -> dict[str, str]:
        found: dict[str, str] = {}
        while s.token and s.token != "}":
            if s.token[0] == "#":
                found |= self._groups.get(s.take(), {})
            elif s.token[0] == '"':
                key = s.string()
                found[key] = s.string() if s.accept("=") else ""
            elif s.token[0] == "%":
                s.expected("'{' after the function's parameters")
            else:
                found[s.token] = ""
                s.skip_group()
        return found
