"""Divergent control flow, by execution masks. `docs/amdgpu.md` describes the result.

preheaders  gives each loop one block that enters it
meetings    finds the blocks at which lanes wait, and where the wave goes while they do
masks       writes the instructions that park lanes and wake them
"""
