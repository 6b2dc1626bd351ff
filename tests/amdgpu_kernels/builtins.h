// The OpenCL functions that these kernels call, in terms of clang's builtins, so that llc needs no library.
#define BY_AXIS(name, axis) ((axis) == 0 ? name##_x() : (axis) == 1 ? name##_y() : name##_z())
#define HIDDEN(type) ((constant type *)__builtin_amdgcn_implicitarg_ptr())
#define get_local_id(axis) ((size_t)BY_AXIS(__builtin_amdgcn_workitem_id, axis))
#define get_group_id(axis) ((size_t)BY_AXIS(__builtin_amdgcn_workgroup_id, axis))
#define get_num_groups(axis) ((size_t)HIDDEN(uint)[axis])
#define get_local_size(axis) ((size_t)HIDDEN(ushort)[6 + (axis)])
#define get_global_size(axis) (get_num_groups(axis) * get_local_size(axis))
#define get_global_id(axis) (get_group_id(axis) * get_local_size(axis) + get_local_id(axis) + HIDDEN(ulong)[5 + (axis)])
#define barrier(flags) \
  (__builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup"), __builtin_amdgcn_s_barrier(), \
   __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup"))

#define FETCH(operation, p, x) __scoped_atomic_fetch_##operation(p, x, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE)
#define atomic_add(p, x) FETCH(add, p, x)
#define atomic_inc(p) FETCH(add, p, 1)
#define atomic_sub(p, x) FETCH(sub, p, x)
#define atomic_min(p, x) FETCH(min, p, x)
#define atomic_max(p, x) FETCH(max, p, x)
#define atomic_or(p, x) FETCH(or, p, x)
#define atomic_xor(p, x) FETCH(xor, p, x)
#define atomic_cmpxchg(p, expected, x) \
  ({ int old_ = expected; \
     __scoped_atomic_compare_exchange_n(p, &old_, x, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE); \
     old_; })

#define fabs __builtin_elementwise_abs
#define fmin __builtin_elementwise_minnum
#define fmax __builtin_elementwise_maxnum
#define floor __builtin_elementwise_floor
#define ceil __builtin_elementwise_ceil
#define rint __builtin_elementwise_roundeven
#define round __builtin_elementwise_round
#define trunc __builtin_elementwise_trunc
#define fma __builtin_elementwise_fma
#define sqrt __builtin_elementwise_sqrt
#define rsqrt(x) (1 / sqrt(x))
#define isnan __builtin_isnan
#define isinf __builtin_isinf
#define isfinite __builtin_isfinite
#define isnormal __builtin_isnormal
#define signbit(x) (as_int(x) < 0)
#define dot(u, v) ((u).x * (v).x + (u).y * (v).y + (u).z * (v).z)
#define length(v) sqrt(dot(v, v))

#define min __builtin_elementwise_min
#define max __builtin_elementwise_max
#define add_sat __builtin_elementwise_add_sat
#define sub_sat __builtin_elementwise_sub_sat
#define popcount __builtin_elementwise_popcount
#define rotate __builtin_rotateleft32
#define clz(x) (sizeof(x) == 8 ? __builtin_clzg((ulong)(x), 64) : __builtin_clzg((uint)(x), 32))
#define mul_hi(x, y) (sizeof(x) == 8 ? (long)((unsigned __int128)(x) * (y) >> 64) : (long)(x) * (y) >> 32)
#define any(v) (__builtin_reduce_or(v) < 0)
#define select(x, y, chosen) ((chosen) ? (y) : (x))
#define convert_int4(v) __builtin_convertvector(v, int4)
#define convert_float8(v) __builtin_convertvector(v, float8)
#define convert_uchar4_sat(v) __builtin_convertvector(min(max(v, (int4)0), (int4)255), uchar4)
#define vload8(i, p) ((global float8 *)(p))[i]
#define vstore8(v, i, p) (((global float8 *)(p))[i] = (v))
