// launch: 128 / 64 : f16[1280] i16[2048] f32[128] f16[768]:any i16[512], exact
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#pragma OPENCL FP_CONTRACT OFF
kernel void halves(global half2 *out, global short2 *whole, global float *single, global const half2 *in,
                   global const short2 *numbers) {
  int i = get_global_id(0);
  half2 x = in[i], y = in[128 + i], z = in[256 + i];
  short2 a = numbers[i], b = numbers[128 + i];
  ushort2 u = as_ushort2(a), v = as_ushort2(b);
  global half2 *o = out + 5 * i;
  o[0] = fma(x, -y.yx, z); o[1] = x * y.xx + (half)2; o[2] = (half2)(x.y / y.x, floor(z.y));
  o[3] = (half2)(x.x < y.y ? z.x : -z.y, a.y); o[4] = (half2)(single[i], fma(x.x, y.y, (half)0.3));
  single[i] = fma((float)x.y, -(float)y.x, single[i]);
  global short2 *w = whole + 8 * i;
  w[0] = as_short2(u * v.yx + (ushort)7); w[1] = add_sat(a, b); w[2] = as_short2(sub_sat(u, v));
  w[3] = a >> (b & (short)15); w[4] = max(a, b.yy); w[5] = a / (b & (short)255 | (short)1);
  w[6] = (short2)(add_sat(a.y, b.x), min(u.x, v.y) >> 3);
  w[7] = as_short2(as_uchar4(a).wxzy ^ as_uchar4(b).yyxw);
}
