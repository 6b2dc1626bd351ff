kernel void nbody(global float4 *force, global const float4 *body, int n) {
  float3 here = body[get_global_id(0)].xyz, pull = 0;
  for (int j = 0; j < n; j++) {
    float3 d = body[j].xyz - here;
    float inverse = rsqrt(dot(d, d) + 0.1f);
    pull += d * (fabs(body[j].w) * inverse * inverse * inverse);
  }
  force[get_global_id(0)] = (float4)(pull, length(pull));
}
