kernel void matmul(global float *c, global const float *a, global const float *b, int n, int depth) {
  local float ta[8][8], tb[8][8];
  int col = get_global_id(0), row = get_global_id(1), x = get_local_id(0), y = get_local_id(1);
  float sum = 0;
  for (int base = 0; base < depth; base += 8) {
    ta[y][x] = a[row * depth + base + x];
    tb[y][x] = b[(base + y) * n + col];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int k = 0; k < 8; k++) sum += ta[y][k] * tb[k][x];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  c[row * n + col] = sum;
}
