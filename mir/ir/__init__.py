"""The intermediate representation: types, opcodes, instruction columns, views and the builder."""
