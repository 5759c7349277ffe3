// The root of the source. A module is this file, followed by one KERNEL line for each kernel in it.
#pragma once
#include "columns.cuh"
#include "overlap.cuh"
#include "probes.cuh"
#include "rows.cuh"
#include "scale.cuh"
#include "tiles.cuh"

DEVICE Output output_of(void* data, const Plan& plan) {
  return Output{data, plan.streams_output, plan.output_itemsize};
}

// `resident` is the number of blocks that should fit on a multiprocessor. It limits the registers.
#ifdef __CUDACC__
// Before Ampere, and on some later GPUs, a multiprocessor may hold only 1,024 or 1,536 threads.
#if __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000
#define MOST_RESIDENT 8
#else
#define MOST_RESIDENT 4
#endif
#define KERNEL(name, body, resident)                                                                \
  extern "C" __global__ void __launch_bounds__(num_threads,                                         \
                                               resident < MOST_RESIDENT ? resident : MOST_RESIDENT) \
      name(const char* input, void* output, void* workspace, const Plan plan) {                     \
    follow_earlier_kernel(input, plan);                                                             \
    body(Buffers{input, output_of(output, plan), workspace}, plan);                                 \
  }
#else
#define KERNEL(name, body, resident)                                                                   \
  EXPORT int name(unsigned tiles, unsigned splits, const char* input, void* output, void* workspace,   \
                  const void* packed_plan) {                                                           \
    Plan plan;                                                                                         \
    memcpy(&plan, packed_plan, sizeof plan);                                                           \
    return emulation::launch(tiles, splits, num_threads,                                               \
                             [&] { body(Buffers{input, output_of(output, plan), workspace}, plan); }); \
  }
#endif
