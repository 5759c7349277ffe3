// Reductions that are split across blocks.
//
// blockIdx.x is a tile of outputs and blockIdx.y a split of their reduction. Each block leaves partial
// results. A second launch combines them, or for a small array the last of a tile's blocks to arrive.
// The order of combining is fixed, so the result does not depend on which block was last.
#pragma once
#include "block_reduce.cuh"
#include "overlap.cuh"

// The outputs that a block combines at once form a group. It holds their partial results split by split.
template <class Op>
struct Partials {
  typename Op::Acc* first;
  u32 group_size;

  DEVICE Partials(const Buffers& buffers, const Plan& plan, u32 output)
      : group_size(num_threads >> plan.finish_lane_bits) {
    char* start = static_cast<char*>(buffers.workspace) + max_split_tiles * sizeof(u32);
    const u32 in_group = output & (group_size - 1);
    first = reinterpret_cast<typename Op::Acc*>(start) + ((output - in_group) * plan.splits + in_group);
  }

  DEVICE typename Op::Acc& operator[](u32 split) const { return first[split * group_size]; }
};

// Hands over this block's result for the `number`th output, which belongs at `position`.
template <class Op>
DEVICE void deliver(const Buffers& buffers, const Plan& plan, i64 number, i64 position,
                    typename Op::Acc acc) {
  if (plan.splits == 1) {
    store_result<Op>(plan, buffers.output, position, acc);
  } else {
    Partials<Op>(buffers, plan, u32(number))[blockIdx.y] = acc;
  }
}

// Counts an arrival. What the block wrote before it is visible to the blocks that arrive later.
// The last arrival returns the counter to zero, ready for the next launch.
DEVICE u32 arrive(u32* counter, u32 last) {
  u32 earlier;
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 700
  asm volatile("atom.acq_rel.gpu.inc.u32 %0, [%1], %2;" : "=r"(earlier) : "l"(counter), "r"(last) : "memory");
#else
  __threadfence();
  earlier = atomicInc(counter, last);
  __threadfence();
#endif
  return earlier;
}

DEVICE bool arrives_last(u32* counter, int expected) {
  __shared__ bool last;
  __syncthreads();
  if (threadIdx.x == 0) last = arrive(counter, expected - 1) == u32(expected - 1);
  __syncthreads();
  return last;
}

// Stores the result of the `number`th output, unless that is `end` or later. Every thread must call it.
// Little else runs by then, so each wait for a load counts. A lane therefore loads as many partial results
// at once as fit in `registers`, the number that the calling kernel can spare.
template <class Op, int registers>
DEVICE void combine_splits(const Buffers& buffers, const Plan& plan, u32 number, u32 end) {
  const int fitting = registers * 4 / sizeof(typename Op::Acc), batch = fitting < 16 ? fitting : 16;
  const Lanes lanes(plan.finish_lane_bits);
  const Partials<Op> partials(buffers, plan, number);
  const int splits = number < end ? plan.splits : 0;
  const i64 position = plan.first_output + locate(plan, plan.reduced_rank, plan.kept_rank, number).position;
  typename Op::Acc acc = Op::identity();
#pragma unroll 1
  for (int first = lanes.lane; first < splits; first += lanes.count * batch) {
    typename Op::Acc loaded[batch];
#pragma unroll
    for (int u = 0; u < batch; ++u) {
      const int split = first + u * lanes.count;
      loaded[u] = split < splits ? partials[split] : Op::identity();
    }
#pragma unroll
    for (int u = 0; u < batch; ++u) acc = Op::combine(acc, loaded[u]);
  }
  acc = block_reduce<Op>(acc, lanes.count);
  if (lanes.lane == 0 && number < end) {
    store_result<Op>(plan, buffers.output, position, acc);
  }
}

// Every thread calls this after the block has delivered `outputs` results, numbered from `first_output`.
template <class Op, int registers = 16>
DEVICE void finish_splits(const Buffers& buffers, const Plan& plan, i64 first_output, int outputs) {
  if (plan.splits == 1 || plan.two_launches) return;
  if (!arrives_last(static_cast<u32*>(buffers.workspace) + blockIdx.x, plan.splits)) return;
  const Lanes lanes(plan.finish_lane_bits);
  const u32 end = u32(first_output) + outputs;
#pragma unroll 1
  for (u32 first = u32(first_output); first < end; first += lanes.groups)
    combine_splits<Op, registers>(buffers, plan, first + lanes.group, end);
}

// The second launch: each block combines one group of outputs.
template <class Op>
DEVICE void reduce_partials(const Buffers& buffers, const Plan& plan) {
  let_next_kernel_start();
  const Lanes lanes(plan.finish_lane_bits);
  combine_splits<Op, 48>(buffers, plan, blockIdx.x * lanes.groups + lanes.group, u32(plan.outputs));
}
