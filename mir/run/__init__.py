"""Running code: in the reference interpreter, or on a device."""
