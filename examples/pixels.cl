kernel void pixels(global uchar4 *out, global short *luma, global const uchar4 *in, global uchar *mask, uchar gain) {
  int i = get_global_id(0);
  int4 wide = convert_int4(in[i]);
  out[i] = convert_uchar4_sat(wide.zyxw * gain / 32 - 100);
  luma[i] = (short)(wide.x * 300 - wide.y * 590 + luma[i] / 3);
  if (i % 3) mask[i] = add_sat(mask[i], gain);
}
