"""The passes. Each takes a module and replaces its code."""
