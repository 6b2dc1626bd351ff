"""The AMDGPU target: code objects for gfx1100."""
