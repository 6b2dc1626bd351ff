"""The differential test: random programs, and the ways of running them that must agree."""
