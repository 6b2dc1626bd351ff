"""The math library as lowerings, for targets whose hardware has little more than arithmetic.

`rules` registers them all. docs/math.md has their errors, and what they assume of a target.
"""
