"""Inputs that several tests share."""

LLVM_SAMPLE = """\
target triple = "spirv64"
%pair = type { i8, i32 }
@table = internal addrspace(2) constant [2 x i32] [i32 5, i32 7], align 4

define internal spir_func i32 @helper(i32 %value) noinline {
  %second = load i32, ptr addrspace(2) getelementptr (i8, ptr addrspace(2) @table, i64 4)
  %sum = add i32 %value, %second
  ret i32 %sum
}

define spir_kernel void @sample(ptr addrspace(1) %out, i32 %n, float %x) {
entry:
  %slot = alloca %pair, align 4
  %field = getelementptr inbounds %pair, ptr %slot, i32 0, i32 1
  %helped = call spir_func i32 @helper(i32 %n)
  store i32 %helped, ptr %field, align 4
  %small = fcmp olt float %x, 2.500000e+00
  br i1 %small, label %scale, label %done
scale:
  %triple = mul nsw i32 %n, 3
  switch i32 %triple, label %done [
    i32 6, label %done
  ]
done:
  %chosen = phi i32 [ %helped, %entry ], [ %triple, %scale ], [ %triple, %scale ]
  store i32 %chosen, ptr addrspace(1) %out, align 4
  ret void
}
"""
