// Short reductions in a tile. A thread takes several whole ones at once, going through a list of the places
// of their elements.
#pragma once
#include "tile_runs.cuh"

// The results of `batch` reductions whose elements come in order. That makes argmax much simpler.
template <class Op, int batch>
struct InOrder {
  typename Op::Acc accs[batch];
  typename Op::Word paddings[batch];

  DEVICE void start(int g, const Plan& plan, typename Op::Word first) {
    accs[g] = Op::identity();
    paddings[g] = Op::padding(plan, first);
  }

  template <int n>
  DEVICE void add(int g, const typename Op::Word (&words)[n], int) {
    Op::add(accs[g], words, paddings[g], Indices{0, 0});
  }

  DEVICE void store(const Plan& plan, const Targets<int, batch>& targets) const {
    Op::store(plan, targets, accs);
  }
};

template <class T, int batch>
struct InOrder<ArgMax<T>, batch> {
  typedef typename Element<T>::Word Word;
  typename Element<T>::Value best[batch];
  u32 where[batch];

  DEVICE void start(int g, const Plan&, Word) {
    best[g] = Element<T>::value(Element<T>::lowest);
    where[g] = 0;
  }

  template <int n>
  DEVICE void add(int g, const Word (&words)[n], int index) {
#pragma unroll
    for (int j = 0; j < n; ++j) {
      const typename Element<T>::Value value = Element<T>::value(words[j]);
      const bool better = !(value <= best[g]) & (best[g] == best[g]);
      best[g] = better ? value : best[g];
      where[g] = better ? index + j : where[g];
    }
  }

  DEVICE void store(const Plan&, const Targets<int, batch>& targets) const {
#pragma unroll
    for (int g = 0; g < batch; ++g) targets.template store<u64>(g, where[g]);
  }
};

// A byte leaves room for its index in the same word.
template <int batch>
struct InOrder<ArgMax<u8>, batch> {
  int best[batch];

  DEVICE void start(int g, const Plan&, u32) { best[g] = 0; }

  template <int n>
  DEVICE void add(int g, const u32 (&words)[n], int index) {
#pragma unroll
    for (int j = 0; j < n; ++j) best[g] = larger(best[g], int(words[j]) * 256 - (index + j));
  }

  DEVICE void store(const Plan&, const Targets<int, batch>& targets) const {
#pragma unroll
    for (int g = 0; g < batch; ++g) targets.template store<u64>(g, u8(-best[g]));
  }
};

template <class Op>
struct Listed {
  typedef typename Op::Type T;
  static constexpr int batch = sizeof(typename Op::Acc) > 16 ? 2 : 4;
  InOrder<Op, batch> results;
  TileAddress firsts[batch];

  template <int n>
  DEVICE void take(const Plan& plan, int index) {
#pragma unroll
    for (int g = 0; g < batch; ++g) {
      typename Op::Word words[n];
#pragma unroll
      for (int j = 0; j < n; ++j) words[j] = pick<T>(plan, firsts[g] + plan.tiling.places[index + j]);
      results.add(g, words, index);
    }
  }

  DEVICE void reduce(const Buffers& buffers, const Plan& plan, TileAddress start, i64 position, int outputs) {
    // A variance's first element is its origin, and adds nothing. Only 16-bit rows gain by leaving it out.
    const int skipped = Op::is_centred && sizeof(T) == 2 && is_variance(plan);
    const int count = plan.tiling.listed - skipped;
    Targets<int, batch> targets = {buffers.output, {}};
    targets.output.data =
        computed_once(static_cast<char*>(buffers.output.data) + position * buffers.output.itemsize);
    const int own = threadIdx.x / warp_size * (batch * warp_size) + threadIdx.x % warp_size;
#pragma unroll 1
    for (int first = own; first < outputs; first += batch * num_threads) {
      int numbers[batch];
      Slot slots[batch];
      // Past the end, the last output is made again. Storing the same value twice is cheaper than checking.
#pragma unroll
      for (int g = 0; g < batch; ++g) numbers[g] = smaller(first + g * warp_size, outputs - 1);
      find_slots(slots, plan.tiling, numbers);
#pragma unroll
      for (int g = 0; g < batch; ++g) {
        firsts[g] = start + slots[g].offset;
        targets.positions[g] = slots[g].position;
        results.start(g, plan, Op::is_centred ? pick<T>(plan, firsts[g]) : 0);
      }
#pragma unroll 1
      for (int taken = 0; taken + 4 <= count; taken += 4) take<4>(plan, skipped + taken);
      if (count & 2) take<2>(plan, skipped + (count & ~3));
      if (count & 1) take<1>(plan, skipped + count - 1);
      results.store(plan, targets);
    }
  }
};
