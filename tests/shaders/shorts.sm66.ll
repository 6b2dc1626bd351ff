; ModuleID = 'shorts.hlsl'
source_filename = "shorts.hlsl"
target datalayout = "e-m:e-p:32:32-i1:32-i8:8-i16:16-i32:32-i64:64-f16:16-f32:32-f64:64-n8:16:32:64-v48:16:16-v96:32:32-v192:64:64"
target triple = "dxilv1.6-unknown-shadermodel6.6-compute"

%struct.Five = type { [4 x half], half }

@.str = private unnamed_addr constant [7 x i8] c"Source\00", align 1
@.str.2 = private unnamed_addr constant [5 x i8] c"Ones\00", align 1
@.str.4 = private unnamed_addr constant [6 x i8] c"Fives\00", align 1
@.str.6 = private unnamed_addr constant [7 x i8] c"Threes\00", align 1

; Function Attrs: mustprogress nofree noinline norecurse nosync nounwind willreturn memory(readwrite, inaccessiblemem: none, target_mem0: none, target_mem1: none)
define void @main() local_unnamed_addr #0 {
  %1 = tail call target("dx.RawBuffer", %struct.Five, 0, 0) @llvm.dx.resource.handlefrombinding.tdx.RawBuffer_s_struct.Fives_0_0t(i32 0, i32 0, i32 1, i32 0, ptr nonnull @.str)
  %2 = tail call target("dx.RawBuffer", half, 1, 0) @llvm.dx.resource.handlefrombinding.tdx.RawBuffer_f16_1_0t(i32 0, i32 0, i32 1, i32 0, ptr nonnull @.str.2)
  %3 = tail call target("dx.RawBuffer", %struct.Five, 1, 0) @llvm.dx.resource.handlefrombinding.tdx.RawBuffer_s_struct.Fives_1_0t(i32 0, i32 1, i32 1, i32 0, ptr nonnull @.str.4)
  %4 = tail call target("dx.RawBuffer", <3 x half>, 1, 0) @llvm.dx.resource.handlefrombinding.tdx.RawBuffer_v3f16_1_0t(i32 0, i32 2, i32 1, i32 0, ptr nonnull @.str.6)
  %5 = tail call i32 @llvm.dx.thread.id(i32 0)
  %6 = sub i32 15, %5
  %7 = tail call noundef nonnull align 1 dereferenceable(10) ptr @llvm.dx.resource.getpointer.p0.tdx.RawBuffer_s_struct.Fives_0_0t(target("dx.RawBuffer", %struct.Five, 0, 0) %1, i32 %6)
  %8 = tail call noundef nonnull align 1 dereferenceable(10) ptr @llvm.dx.resource.getpointer.p0.tdx.RawBuffer_s_struct.Fives_1_0t(target("dx.RawBuffer", %struct.Five, 1, 0) %3, i32 %5)
  tail call void @llvm.memcpy.p0.p0.i32(ptr noundef nonnull align 1 dereferenceable(10) %8, ptr noundef nonnull align 1 dereferenceable(10) %7, i32 10, i1 false), !tbaa.struct !9
  %9 = tail call noundef nonnull align 2 dereferenceable(2) ptr @llvm.dx.resource.getpointer.p0.tdx.RawBuffer_f16_1_0t(target("dx.RawBuffer", half, 1, 0) %2, i32 %5)
  %10 = load half, ptr %9, align 2, !tbaa !11
  %11 = and i32 %5, 3
  %12 = getelementptr inbounds nuw half, ptr %8, i32 %11
  store half %10, ptr %12, align 1, !tbaa !11
  %13 = tail call noundef nonnull align 1 dereferenceable(10) ptr @llvm.dx.resource.getpointer.p0.tdx.RawBuffer_s_struct.Fives_0_0t(target("dx.RawBuffer", %struct.Five, 0, 0) %1, i32 %5)
  %14 = getelementptr inbounds nuw i8, ptr %13, i32 8
  %15 = load half, ptr %14, align 1, !tbaa !13
  %16 = fmul reassoc nnan ninf nsz arcp afn half %15, 0xH4000
  store half %16, ptr %9, align 2, !tbaa !11
  %17 = tail call noundef nonnull align 8 dereferenceable(8) ptr @llvm.dx.resource.getpointer.p0.tdx.RawBuffer_v3f16_1_0t(target("dx.RawBuffer", <3 x half>, 1, 0) %4, i32 %5)
  %18 = load <3 x half>, ptr %17, align 8
  %19 = shufflevector <3 x half> %18, <3 x half> poison, <3 x i32> <i32 2, i32 0, i32 1>
  %20 = lshr i32 %5, 2
  %21 = getelementptr inbounds nuw half, ptr %13, i32 %20
  %22 = load half, ptr %21, align 1, !tbaa !11
  %23 = insertelement <3 x half> poison, half %22, i64 0
  %24 = shufflevector <3 x half> %23, <3 x half> poison, <3 x i32> zeroinitializer
  %25 = fadd reassoc nnan ninf nsz arcp afn <3 x half> %24, %19
  store <3 x half> %25, ptr %17, align 8, !tbaa !10
  ret void
}

; Function Attrs: mustprogress nofree nosync nounwind willreturn memory(none)
declare i32 @llvm.dx.thread.id(i32) #1

; Function Attrs: mustprogress nocallback nofree nounwind willreturn memory(argmem: readwrite)
declare void @llvm.memcpy.p0.p0.i32(ptr noalias writeonly captures(none), ptr noalias readonly captures(none), i32, i1 immarg) #2

; Function Attrs: mustprogress nocallback nofree nosync nounwind willreturn memory(none)
declare target("dx.RawBuffer", %struct.Five, 0, 0) @llvm.dx.resource.handlefrombinding.tdx.RawBuffer_s_struct.Fives_0_0t(i32, i32, i32, i32, ptr) #3

; Function Attrs: mustprogress nocallback nofree nosync nounwind willreturn memory(none)
declare target("dx.RawBuffer", half, 1, 0) @llvm.dx.resource.handlefrombinding.tdx.RawBuffer_f16_1_0t(i32, i32, i32, i32, ptr) #3

; Function Attrs: mustprogress nocallback nofree nosync nounwind willreturn memory(none)
declare target("dx.RawBuffer", %struct.Five, 1, 0) @llvm.dx.resource.handlefrombinding.tdx.RawBuffer_s_struct.Fives_1_0t(i32, i32, i32, i32, ptr) #3

; Function Attrs: mustprogress nocallback nofree nosync nounwind willreturn memory(none)
declare target("dx.RawBuffer", <3 x half>, 1, 0) @llvm.dx.resource.handlefrombinding.tdx.RawBuffer_v3f16_1_0t(i32, i32, i32, i32, ptr) #3

; Function Attrs: mustprogress nocallback nofree nosync nounwind willreturn memory(none)
declare ptr @llvm.dx.resource.getpointer.p0.tdx.RawBuffer_s_struct.Fives_1_0t(target("dx.RawBuffer", %struct.Five, 1, 0), i32) #3

; Function Attrs: mustprogress nocallback nofree nosync nounwind willreturn memory(none)
declare ptr @llvm.dx.resource.getpointer.p0.tdx.RawBuffer_s_struct.Fives_0_0t(target("dx.RawBuffer", %struct.Five, 0, 0), i32) #3

; Function Attrs: mustprogress nocallback nofree nosync nounwind willreturn memory(none)
declare ptr @llvm.dx.resource.getpointer.p0.tdx.RawBuffer_f16_1_0t(target("dx.RawBuffer", half, 1, 0), i32) #3

; Function Attrs: mustprogress nocallback nofree nosync nounwind willreturn memory(none)
declare ptr @llvm.dx.resource.getpointer.p0.tdx.RawBuffer_v3f16_1_0t(target("dx.RawBuffer", <3 x half>, 1, 0), i32) #3

attributes #0 = { mustprogress nofree noinline norecurse nosync nounwind willreturn memory(readwrite, inaccessiblemem: none, target_mem0: none, target_mem1: none) "frame-pointer"="all" "hlsl.numthreads"="16,1,1" "hlsl.shader"="compute" "no-infs-fp-math"="true" "no-nans-fp-math"="true" "no-signed-zeros-fp-math"="true" "no-trapping-math"="true" "stack-protector-buffer-size"="8" }
attributes #1 = { mustprogress nofree nosync nounwind willreturn memory(none) }
attributes #2 = { mustprogress nocallback nofree nounwind willreturn memory(argmem: readwrite) }
attributes #3 = { mustprogress nocallback nofree nosync nounwind willreturn memory(none) }

!llvm.module.flags = !{!0, !1, !2}
!dx.valver = !{!3}
!llvm.ident = !{!4}
!llvm.errno.tbaa = !{!5}

!0 = !{i32 1, !"wchar_size", i32 4}
!1 = !{i32 1, !"dx.nativelowprec", i32 1}
!2 = !{i32 7, !"frame-pointer", i32 2}
!3 = !{i32 1, i32 8}
!4 = !{!"Debian clang version 22.1.8 (1~deb12u1)"}
!5 = !{!6, !6, i64 0}
!6 = !{!"int", !7, i64 0}
!7 = !{!"omnipotent char", !8, i64 0}
!8 = !{!"Simple C++ TBAA"}
!9 = !{i64 0, i64 8, !10, i64 8, i64 2, !11}
!10 = !{!7, !7, i64 0}
!11 = !{!12, !12, i64 0}
!12 = !{!"half", !7, i64 0}
!13 = !{!14, !12, i64 8}
!14 = !{!"_ZTS4Five", !7, i64 0, !12, i64 8}
