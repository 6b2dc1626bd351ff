"""The math functions of GPU languages that LLVM has no generic opcode for."""
