"""LLVM IR, translated to GMIR as GlobalISel's IRTranslator does."""
