; out[i] is the sum of the decimal digits of out[i].
target triple = "spirv64"

define spir_kernel void @digits(ptr addrspace(1) %out) {
entry:
  %i = call spir_func i64 @_Z13get_global_idj(i32 0)
  %place = getelementptr i32, ptr addrspace(1) %out, i64 %i
  %number = load i32, ptr addrspace(1) %place
  %none = icmp eq i32 %number, 0
  br i1 %none, label %done, label %loop
loop:
  %left = phi i32 [ %number, %entry ], [ %rest, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %next, %loop ]
  %rest = udiv i32 %left, 10
  %tens = mul i32 %rest, 10
  %digit = sub i32 %left, %tens
  %next = add i32 %sum, %digit
  %more = icmp ne i32 %rest, 0
  br i1 %more, label %loop, label %done
done:
  %total = phi i32 [ 0, %entry ], [ %next, %loop ]
  store i32 %total, ptr addrspace(1) %place
  ret void
}

declare spir_func i64 @_Z13get_global_idj(i32)
