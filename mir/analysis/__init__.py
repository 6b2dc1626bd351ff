"""Facts about code: control flow, dominance, uses, banks, and whether it is well formed."""
