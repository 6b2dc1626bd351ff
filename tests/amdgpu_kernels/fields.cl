// launch: 64 / 32 : u32[2048] u32[192] u32[3], exact
// The same bit operations on each lane's values and on uniform ones, for the vector and scalar units.
static __attribute__((always_inline)) void mix_bits(global uint *o, uint x, uint y, uint z) {
  int a = x, b = y, c = z;
  o[0] = x >> 5 & 0x7ff; o[1] = (int)(x << 7) >> 20; o[2] = x & y | ~x & z; o[3] = rotate(x, y);
  o[4] = __builtin_bswap32(x); o[5] = __builtin_bitreverse32(y); o[6] = __builtin_ctzg(z << (x & 31), 32);
  o[7] = max(min(a, b), min(max(a, b), c)); o[8] = min(min(x, y), z); o[9] = (x & 0xffffff) * (y >> 8) + z;
  o[10] = (a >> 8) * (long)(b >> 8) >> 32; o[11] = ~(x ^ y) + (z << 3); o[12] = add_sat(x, y) ^ sub_sat(b, c);
  o[13] = ((long)a * b + ((ulong)z << 29)) >> (y & 63); o[14] = (char)x + (short)y + popcount(z);
  o[15] = __builtin_elementwise_abs(a >> 1) + (((1u << (y & 31)) - 1) << (z & 31)) + clz(x >> (y & 31));
}
kernel void fields(global uint *out, global const uint *in, constant uint *same) {
  int i = get_global_id(0);
  mix_bits(out + 32 * i, in[i], in[64 + i], in[128 + i]);
  mix_bits(out + 32 * i + 16, same[0], same[1], same[2]);
}
