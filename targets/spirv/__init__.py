"""SPIR-V, in the OpenCL flavour. `targets.spirv.builder` can also be used on its own."""
