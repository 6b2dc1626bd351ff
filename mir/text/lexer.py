"""Splits text into statements, and each statement into its form and its words.

The words are the names and the numbers. The form is what is left, so `%a = add i32 %b, 1` and
`%c = add i32 %a, 7` share one, and Python parses only the first. Whatever is outside of function
bodies is only delimited, as an entity.
"""

from mir.jit import Column, Table, column, hot_loop
from mir.tables import Interner, Lists

NEWLINE, SPACE, BANG, QUOTE, HASH, PERCENT, COMMA, DOT, ZERO, COLON, SEMICOLON, AT = (
    b'\n !"#%,.0:;@'
)
PLUS, MINUS, OPEN_BRACE, CLOSE_BRACE, OPEN_PARENTHESIS = b"+-{}("
OTHER, BLANK, OPENS, CLOSES, SIGIL, DIGIT, LETTER = range(7)  # DIGIT and above make up names


def _classify(character: str) -> int:
    if character.isdigit() and character.isascii():
        return DIGIT
    if character.isalpha() or character in "_.$-" or not character.isascii():
        return LETTER
    kinds = {" \t\r\f\v": BLANK, "([{": OPENS, ")]}": CLOSES, "%@": SIGIL}
    return next((kind for characters, kind in kinds.items() if character in characters), OTHER)


CLASSES = bytes(_classify(chr(byte)) for byte in range(256))


class Vocabulary(Table):
    """The forms and words seen so far, in any module."""

    forms: Interner
    words: Interner

    def __init__(self) -> None:
        self.forms, self.words = Interner(), Interner()
        self._numbers: dict[str, int] = {}

    def spelling(self, word: int) -> str:
        """One character a byte, as the scanner has it."""
        packed = b"".join([number.to_bytes(3, "little") for number in self.words[word]])
        return packed.replace(b"\0", b"").decode("latin-1")

    def word(self, spelling: str) -> int:
        if spelling not in self._numbers:
            data = spelling.encode("latin-1")
            triples = (data[:1], *(data[at : at + 3] for at in range(1, len(data), 3)))
            self.words.items.extend([int.from_bytes(each, "little") for each in triples])
            self._numbers[spelling] = self.words.intern()
        return self._numbers[spelling]


class Lexer(Table):
    text: bytes  # it ends in a newline, so that no loop needs another test for the end
    classes: bytes
    keywords: bytes
    forms: Interner
    words: Interner
    is_mir: int
    line: int

    # By statement, from 1
    form: Column
    start: Column
    end: Column
    first_line: Column
    statement_words: Lists
    word_start: Column  # beside `statement_words.items`

    # By entity. Its body is the statements from its `first_statement` to the next entity's.
    entity_start: Column
    entity_end: Column
    entity_line: Column
    first_statement: Column
    metadata_start: Column  # of each line such as `!7 = ...`

    def __init__(self, text: bytes, vocabulary: Vocabulary, is_mir: bool) -> None:
        self.text, self.classes, self.is_mir, self.line = text, CLASSES, is_mir, 1
        self.keywords = KEYWORDS
        self.forms, self.words = vocabulary.forms, vocabulary.words
        self.form, self.start, self.end, self.first_line = (column([0]) for _ in range(4))
        self.statement_words, self.word_start, self.metadata_start = Lists(), column(), column()
        self.entity_start, self.entity_end, self.entity_line = column(), column(), column()
        self.first_statement = column()

    def kind(self, at: int) -> int:
        return self.classes[self.text[at]]

    def starts_with(self, at: int, keyword: int) -> bool:
        while self.keywords[keyword] != SPACE:
            if self.text[at] != self.keywords[keyword]:
                return False
            at, keyword = at + 1, keyword + 1
        return True

    def skip_line(self, at: int) -> int:
        while self.text[at] != NEWLINE:
            at += 1
        return at

    def skip_string(self, at: int) -> int:
        at += 1
        while self.text[at] != QUOTE and self.text[at] != NEWLINE:
            at += 1
        return at + (self.text[at] == QUOTE)

    def skip_name(self, at: int) -> int:
        if self.text[at] == QUOTE:
            return self.skip_string(at)
        while self.kind(at) >= DIGIT:
            at += 1
        return at

    def skip_digits(self, at: int) -> int:
        while self.kind(at) == DIGIT:
            at += 1
        return at

    def skip_blanks(self, at: int, end: int) -> int:
        """Skip spaces, empty lines, comments and LLVM's debug records."""
        while at < end:
            character = self.text[at]
            if character in (SEMICOLON, HASH):
                at = self.skip_line(at)
            elif character == NEWLINE or self.classes[character] == BLANK:
                self.line += character == NEWLINE
                at += 1
            else:
                break
        return at

    def add_word(self, sigil: int, place: int, start: int, end: int) -> None:
        is_quoted = self.text[start] == QUOTE and end - start > 1
        self.words.add(sigil)
        self.pack(self.words, start + is_quoted, end - is_quoted)
        self.statement_words.add(self.words.intern())
        self.word_start.append(place)
        self.forms.add(sigil << 3 * 8)

    def pack(self, table: Interner, at: int, end: int) -> None:
        """Three characters to a number, so that there is less to hash and compare."""
        text = self.text
        while at + 3 <= end:
            table.add(text[at] | text[at + 1] << 8 | text[at + 2] << 16)
            at += 3
        if at < end:
            table.add(text[at] | (text[at + 1] << 8 if at + 1 < end else 0))

    def lex_name(self, sigil: int, place: int, start: int) -> int:
        end = significant = self.skip_name(start)
        if self.is_mir and (self.starts_with(start, BLOCK) or self.starts_with(start, STACK)):
            number = start  # in `bb.1.loop`, only `bb.1` counts
            while self.text[number] != DOT:
                number += 1
            if self.kind(number + 1) == DIGIT and self.text[self.skip_digits(number + 1)] == DOT:
                significant = self.skip_digits(number + 1)
        self.add_word(sigil, place, start, significant)
        return end

    def lex_number(self, start: int) -> int:
        end = start
        while self.kind(end) >= DIGIT or self.text[end] == PLUS:
            end += 1
        self.add_word(ZERO, start, start, end)
        return end

    def lex_instruction(self, at: int, end: int) -> int:
        depth = last = 0
        copied = at  # the form has all up to here
        while at < end:
            character = self.text[at]
            kind = self.classes[character]
            if kind == BLANK:
                at += 1
                continue
            if kind == LETTER and (character != MINUS or self.kind(at + 1) != DIGIT):
                at = self.skip_name(at)
            elif kind >= SIGIL:
                self.pack(self.forms, copied, at)
                is_name = kind == SIGIL
                at = copied = (
                    self.lex_name(character, at, at + 1) if is_name else self.lex_number(at)
                )
            elif character == SEMICOLON or (character == HASH and self.is_mir):
                self.pack(self.forms, copied, at)
                at = copied = self.skip_line(at)
                continue
            elif character in (BANG, HASH):  # which node or attribute group it is does not matter
                self.pack(self.forms, copied, at + 1)
                at = copied = self.skip_digits(at + 1)
            elif character == NEWLINE:
                if self.is_mir or (not depth and last != COMMA):
                    break
                self.line, at = self.line + 1, at + 1
                continue
            elif character == CLOSE_BRACE and not self.is_mir and self.ends_function(at, depth):
                break
            else:
                depth = max(depth + (kind == OPENS) - (kind == CLOSES), 0)
                at = self.skip_string(at) if character == QUOTE else at + 1
            last = character
        self.pack(self.forms, copied, at)
        return at

    def ends_function(self, brace: int, depth: int) -> bool:
        return not depth or not self.is_indented(brace)

    def is_mir_label(self, at: int) -> bool:
        if self.starts_with(at, BLOCK):
            return True
        is_list = self.starts_with(at, SUCCESSORS) or self.starts_with(at, LIVE_INS)
        return self.kind(at) == LETTER and not is_list and self.text[self.skip_name(at)] == COLON

    def lex_statement(self, start: int, end: int) -> int:
        self.start.append(start)
        self.first_line.append(self.line)
        at = start
        if self.is_mir and self.is_mir_label(start):
            self.forms.add(COLON << 3 * 8)
            at = self.lex_instruction(self.lex_name(PERCENT, start, start), end)
        elif not self.is_mir and self.text[self.skip_name(start)] == COLON:
            self.forms.add(COLON << 3 * 8)
            at = self.lex_name(PERCENT, start, start) + 1
        else:
            at = self.lex_instruction(start, end)
        self.end.append(at)
        self.form.append(self.forms.intern())
        self.statement_words.close()
        return at

    def skip_entity(self, at: int, end: int, is_function: bool) -> int:
        """Find where a declaration ends, or the brace that opens a function's body."""
        depth = last = named = 0
        while at < end:
            character = self.text[at]
            kind = self.classes[character]
            if character in (QUOTE, SEMICOLON):
                at = self.skip_string(at) if character == QUOTE else self.skip_line(at)
                continue
            if character == NEWLINE:
                if not depth and last != COMMA and not is_function:
                    break
                self.line += 1
            elif character == OPEN_BRACE and is_function and named and not depth:
                break
            elif kind != BLANK:
                depth = max(depth + (kind == OPENS) - (kind == CLOSES), 0)
                named, last = named | (character == AT), character
            at += 1
        return at

    def begin_entity(self, start: int) -> None:
        self.entity_start.append(start)
        self.entity_line.append(self.line)
        self.first_statement.append(len(self.form))

    def body(self, entity: int) -> range:
        """The entity's statements."""
        is_last = entity + 1 == len(self.first_statement)
        return range(
            self.first_statement[entity],
            len(self.form) if is_last else self.first_statement[entity + 1],
        )

    def is_indented(self, at: int) -> bool:
        return at > 0 and self.text[at - 1] != NEWLINE


KEYWORDS = b"bb. stack. body define successors: liveins: "
BLOCK, STACK, BODY, DEFINE, SUCCESSORS, LIVE_INS = (
    KEYWORDS.index(word) for word in KEYWORDS.split()
)


@hot_loop
def lex_llvm(lexer: Lexer, at: int, end: int) -> bool:
    """Returns False if the last function is cut off."""
    at = lexer.skip_blanks(at, end)
    while at < end:
        if lexer.text[at] == BANG and lexer.kind(at + 1) == DIGIT:
            lexer.metadata_start.append(at)
            at = lexer.skip_blanks(lexer.skip_entity(at, end, False), end)
            continue
        is_function = lexer.starts_with(at, DEFINE)
        lexer.begin_entity(at)
        at = lexer.skip_entity(at, end, is_function)
        lexer.entity_end.append(at)
        if is_function:
            at = lexer.skip_blanks(at + 1, end)
            while at < end and lexer.text[at] != CLOSE_BRACE:
                at = lexer.skip_blanks(lexer.lex_statement(at, end), end)
            if at >= end:
                return False
            at += 1
        at = lexer.skip_blanks(at, end)
    return True


@hot_loop
def lex_mir(lexer: Lexer) -> None:
    """An entity is a line that is not indented, such as a YAML key, and the lines below it."""
    end = len(lexer.text)
    at = lexer.skip_blanks(0, end)
    while at < end:
        is_body = lexer.starts_with(at, BODY)
        lexer.begin_entity(at)
        last = lexer.skip_line(at)
        at = lexer.skip_blanks(last, end)
        while at < end and (
            lexer.is_indented(at) or (lexer.text[at] == MINUS and lexer.kind(at + 1) == BLANK)
        ):
            if is_body:
                at = lexer.lex_statement(at, end)
            else:
                at = last = lexer.skip_line(at)
            at = lexer.skip_blanks(at, end)
        lexer.entity_end.append(last)
