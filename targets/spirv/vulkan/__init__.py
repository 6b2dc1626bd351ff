"""SPIR-V's Shader flavour, for Vulkan. It shares the builder, the emitter and many rules."""
