"""The targets. Each imports `mir`, and never another target."""
