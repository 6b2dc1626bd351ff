kernel void stencil(global float *out, global const float *in, constant float *weight) {
  int w = get_global_size(0), h = get_global_size(1), d = get_num_groups(2) * get_local_size(2);
  int x = get_global_id(0), y = get_global_id(1), z = get_global_id(2), at = (z * h + y) * w + x;
  float sum = weight[0] * in[at];
  if (x > 0 && x < w - 1) sum += weight[1] * (in[at - 1] + in[at + 1]);
  if (y > 0 && y < h - 1) sum += weight[2] * (in[at - w] + in[at + w]);
  if (z > 0 && z < d - 1) sum += weight[3] * (in[at - w * h] + in[at + w * h]);
  out[at] = sum;
}
