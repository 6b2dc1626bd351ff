"""Reading LLVM IR and MIR, and printing MIR."""
