kernel void collatz(global uint *steps, global const ulong *start) {
  size_t i = get_global_id(0);
  uint count = 0;
  for (ulong n = start[i]; n != 1; count++) n = n & 1 ? 3 * n + 1 : n >> 1;
  steps[i] = count;
}
