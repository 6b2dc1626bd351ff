// launch: 256 / 64 : f32[2048] f64[1536] i32[1024] f32[768]:any f64[768]:any i64[256], exact
// Every result has one right value, also for denormals, infinities and NaNs.
#pragma OPENCL FP_CONTRACT OFF
kernel void rounding(global float *out, global double *wide, global int *whole, global const float *in,
                     global const double *long_in, global const long *numbers) {
  int i = get_global_id(0);
  float x = in[i], y = in[256 + i], z = in[512 + i];
  double a = long_in[i], b = long_in[256 + i], c = long_in[512 + i];
  global float *o = out + 8 * i;
  o[0] = x / y; o[1] = sqrt(x); o[2] = fma(x, y, z); o[3] = fma(x, y, -(x * y));
  o[4] = a; o[5] = numbers[i]; o[6] = (uint)numbers[i]; o[7] = -fabs(x) - y;
  global double *w = wide + 6 * i;
  w[0] = a / b; w[1] = sqrt(a); w[2] = fma(a, b, c); w[3] = fma(a, b, -(a * b));
  w[4] = floor(a) + rint(b) * x; w[5] = (ulong)numbers[i];
  whole[4 * i] = fabs(x) < 2e9f ? (int)x : 0;
  whole[4 * i + 1] = fabs(a) < 2e9 ? (int)a : 0;
  whole[4 * i + 2] = fabs(y) < 9e18f ? (long)y >> 8 : 0;
  whole[4 * i + 3] = isnormal(a) | isinf(b) << 1 | (a < b) << 2 | !(a <= c) << 3;
}
