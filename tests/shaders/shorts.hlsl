// Records of 2, 6 and 10 bytes. Compile with -enable-16bit-types.
#include "prelude.h"
struct Five { half rest[4]; half last; };
StructuredBuffer<Five> Source : register(t0);
RWStructuredBuffer<half> Ones : register(u0);
RWStructuredBuffer<Five> Fives : register(u1);
RWStructuredBuffer<vector<half, 3> > Threes : register(u2);
[numthreads(16, 1, 1)]
void main(uint3 id : SV_DispatchThreadID) {
  Fives[id.x] = Source[15 - id.x];
  Fives[id.x].rest[id.x & 3] = Ones[id.x];
  Ones[id.x] = Source[id.x].last * 2;
  Threes[id.x] = Threes[id.x].zxy + Source[id.x].rest[id.x >> 2];
}
