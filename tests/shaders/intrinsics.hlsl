// What intrinsics.sm66.ll does, which was written by hand. Only DXC reads this.
RWBuffer<float4> Typed : register(u0);
RWByteAddressBuffer Bytes : register(u1);
StructuredBuffer<uint2> Pairs : register(t5, space1);
cbuffer Settings : register(b0) { float4 fallback; uint4 unused; };
[numthreads(64, 1, 1)]
void main(uint3 id : SV_DispatchThreadID) {
  uint status;
  float4 texel = Typed.Load(id.x, status);
  float x = CheckAccessFullyMapped(status) ? texel[id.x & 3] : fallback.z;
  texel.y = x;
  Typed[id.x] = texel;

  uint exponent = (asuint(x) >> 23) & 255;
  uint kind = isnan(x) ? 5 : asuint(x) == 0x80000000 ? 4 : isinf(x) ? 3 : exponent ? 2 : 1;
  Bytes.Store2(8 * id.x, uint2(countbits(Pairs[id.x].x) + countbits(Pairs[id.x].y), kind));
}
