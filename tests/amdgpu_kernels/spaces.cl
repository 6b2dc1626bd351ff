// launch: 128 / 64 : i32[128] i32[128]:0..200 local[256]
// Scratch, a read-only table and local memory whose size comes with the launch.
constant short table[8] = {3, -1, 4, -1, 5, -9, 2, 6};
kernel void spaces(global int *out, global const int *in, local int *shared) {
  int i = get_global_id(0), lane = get_local_id(0), own[200];
  for (int k = 0; k < 200; k++) own[k] = k * in[i];
  own[in[i]] = table[in[i] & 7];
  shared[lane] = own[in[i ^ 1]] + own[in[i]];
  out[i] = lane;
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  int seen = out[i ^ 32];
  barrier(CLK_GLOBAL_MEM_FENCE);
  out[i] = shared[63 - lane] + seen;
}
