// From Hopper on, a launch may begin while the kernel before it ends. The memory then need not stand idle
// between the two. launching.py asks for this only of code that has the wait below.
#pragma once
#include "vectors.cuh"

// Asks the L2 cache for some chunks of the view. That cache is never stale, so this need not wait.
DEVICE void prefetch_chunks(const char* input, const Plan& plan) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900 && CUDA_RELEASE >= 1200
  const Prefetch& prefetch = plan.prefetch;
  const u64 block = blockIdx.x + u64(blockIdx.y) * gridDim.x;
  if (block >= u32(prefetch.blocks) || threadIdx.x >= u32(prefetch.chunks_per_block)) return;
  u32 number = (u32(block) * prefetch.chunks_per_block + threadIdx.x) * prefetch.spread;
  i64 offset = 0;
#pragma unroll
  for (int d = 0; d < 3; ++d) {
    const u32 rest = divide(number, prefetch.axes[d]);
    offset += (number - rest * u32(prefetch.axes[d].size)) * prefetch.axes[d].stride;
    number = rest;
  }
  offset -= misalignment<vector_bytes>(input + offset);
  if (offset >= 0 && offset + prefetch.chunk_bytes <= plan.span)
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(input + offset),
                 "r"(prefetch.chunk_bytes));
#endif
}

// Comes before any load or store.
DEVICE void follow_earlier_kernel(const char* input, const Plan& plan) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  prefetch_chunks(input, plan);
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

// Says that this block has read its input. The next kernel still waits for this one's results.
DEVICE void let_next_kernel_start() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}
