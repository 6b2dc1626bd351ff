"""The lowerings that only this target has. `legality.py` says when each applies."""
