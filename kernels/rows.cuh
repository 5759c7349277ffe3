// A group of lanes for each output, running along the reduction.
//
// A run is one pass along the fastest reduced axis. It is cut into equal parts, and an item takes one
// load from the same place in each part. So neighbouring lanes read neighbouring memory, and several
// loads share the work of finding their run. The lead axis counts the items of a run.
#pragma once
#include "packed.cuh"
#include "splits.cuh"

// For a variance this is a load. It belongs beside an item's other loads, which would else wait for it.
template <class Op>
DEVICE typename Op::Word padding_for(const Plan& plan, const char* first_element) {
  return Op::padding(plan, load_element<typename Op::Type>(plan, first_element));
}

// Reads packed runs of `plan.length` bytes, as the aligned vectors that cover them.
template <class Op>
struct PackedRuns {
  typedef typename Op::Type T;
  typedef typename Op::Word Word;
  static constexpr int size = sizeof(T);
  static constexpr int width = vector_bytes / size;

  static DEVICE void add(typename Op::Acc& acc, const Plan& plan, const Span& span, const char* input,
                         Item item) {
    const char* run = input + item.run.offset;
    const i64 from = item.along * vector_bytes - misalignment<vector_bytes>(run);
    const i64 apart = plan.lead.size * vector_bytes;
    // The parts overshoot the run by little, so the bytes left at each vector can be clamped to an int.
    const int left_at_last =
        int(smaller(plan.length - (thread_work_size - 1) * apart - from, i64(vector_bytes)));
    const int gap = int(smaller(apart, i64(1 << 20)));
    Wide vectors[thread_work_size];
    int left[thread_work_size];
    const bool starts_outside = run + from < span.begin;
    const int least = run + plan.length > span.end_of_whole_vectors() ? vector_bytes : 1;
    bool loaded[thread_work_size];
    const char* address = run + from;
#pragma unroll
    for (int u = 0; u < thread_work_size; ++u, address += apart) {
      left[u] = left_at_last + (thread_work_size - 1 - u) * gap;
      loaded[u] = left[u] >= least && !(u == 0 && starts_outside);
      vectors[u] = loaded[u] ? load_once<vector_bytes>(address) : Wide{};
    }
    const Word padding = padding_for<Op>(plan, input);
    const Wide paddings = repeated<T>(padding);
    if (starts_outside || (least > 1 && left_at_last < vector_bytes)) {
      u32 missing = 0;
#pragma unroll
      for (int u = 0; u < thread_work_size; ++u) missing |= u32(left[u] > 0 && !loaded[u]) << u;
      span.load_parts<T>(vectors, missing, run + from, apart);
    }
#pragma unroll
    for (int u = 0; u < thread_work_size; ++u) {
      vectors[u] = decode(plan, vectors[u]);
      if (left[u] < vector_bytes) vectors[u] = pad_from<T>(vectors[u], left[u], paddings);
    }
    if (from < 0) vectors[0] = pad_from<T>(paddings, int(-from), vectors[0]);
    const Indices at = {item.run.position + from / size * plan.lead.step, plan.lead.step};
    add_vectors(Op(), acc, vectors, padding, at, plan.lead.size * width);
  }
};

// Reads runs of `plan.length` elements, `plan.pitch` bytes apart, one by one. It takes any view.
template <class Op>
struct StridedRuns {
  typedef typename Op::Word Word;
  static constexpr int parts = 2 * thread_work_size;

  static DEVICE void add(typename Op::Acc& acc, const Plan& plan, const Span&, const char* input, Item item) {
    const Word padding = padding_for<Op>(plan, input);
    const char* first = input + item.run.offset + item.along * plan.pitch;
    const bool backwards = Op::finds_index && plan.lead.step < 0;
    Word words[parts];
#pragma unroll
    for (int j = 0; j < parts; ++j) {
      const i64 ahead = (backwards ? parts - 1 - j : j) * plan.lead.size;
      const bool inside = ahead < plan.length - item.along;
      words[j] = inside ? load_element<typename Op::Type>(plan, first + ahead * plan.pitch) : padding;
    }
    const Indices at = {item.run.position + item.along * plan.lead.step, plan.lead.size * plan.lead.step};
    Op::add(acc, words, padding, backwards ? at.backwards(parts) : at);
  }
};

template <class Op, class Runs>
DEVICE void reduce_runs(const Buffers& buffers, const Plan& plan) {
  const Lanes lanes(plan.lane_bits);
  const i64 first_output = i64(blockIdx.x) * lanes.groups;
  const int outputs = int(smaller(plan.outputs - first_output, i64(lanes.groups)));
  const Place output = locate_output(plan, first_output + lanes.group);
  typename Op::Acc acc = Op::identity();
  if (lanes.group < outputs && plan.items > 0) {
    const char* input = buffers.input + output.offset;
#pragma unroll 1
    for (i64 item = blockIdx.y * lanes.count + lanes.lane; item < plan.items;
         item += gridDim.y * lanes.count) {
      Runs::add(acc, plan, Span(buffers, plan), input, locate_item(plan, item));
    }
  }
  let_next_kernel_start();
  acc = block_reduce<Op>(acc, lanes.count);
  if (lanes.lane == 0 && lanes.group < outputs)
    deliver<Op>(buffers, plan, first_output + lanes.group, output.position, acc);
  finish_splits<Op>(buffers, plan, first_output, outputs);
}

template <class Op>
DEVICE void reduce_rows(const Buffers& buffers, const Plan& plan) {
  reduce_runs<Op, PackedRuns<Op>>(buffers, plan);
}

template <class Op>
DEVICE void reduce_strided(const Buffers& buffers, const Plan& plan) {
  reduce_runs<Op, StridedRuns<Op>>(buffers, plan);
}
