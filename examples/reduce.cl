kernel void reduce(global uint *out, global const uint *in) {
  local uint tile[64];
  uint lane = get_local_id(0);
  tile[lane] = in[get_global_id(0)];
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint step = 32; step; step >>= 1) {
    if (lane < step) tile[lane] += tile[lane + step];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (lane == 0) out[get_group_id(0)] = tile[0];
}
