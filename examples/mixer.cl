constant uint salt[7] = {0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344, 0xa4093822, 0x299f31d0, 0x082efa98};
static void stir(uint *a, uint *b, uint by) { *a += *b; *b = rotate(*b, by) ^ *a; }
kernel void mixer(global uint4 *state, ulong key) {
  uint4 s = state[get_global_id(0)];
  uint a = s.x, b = s.y, c = s.z ^ (uint)key, d = s.w ^ (uint)(key >> 32);
  for (int round = 0; round < 12; round++) {
    stir(&a, &b, 7); stir(&c, &d, round + 1);
    a ^= salt[d % 7];
    stir(&a, &d, b); stir(&c, &b, 19);
  }
  state[get_global_id(0)] = (uint4)(d, c, b, a);
}
