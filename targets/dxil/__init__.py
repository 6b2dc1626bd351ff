"""DXIL: compute shaders for Direct3D 12."""
