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

// A byte leaves room for its index in the same word. The planner keeps that index below 256.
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

template <class Op, int batch>
DEVICE void add_vector(InOrder<Op, batch>& results, int g, const Wide& vector, int) {
  add_vector(Op(), results.accs[g], vector, results.paddings[g], Indices{0, 0});
}

template <class T, int batch>
DEVICE void add_vector(InOrder<ArgMax<T>, batch>& results, int g, const Wide& vector, int index) {
  typename Element<T>::Word words[vector_bytes / sizeof(T)];
  unpack<T>(words, vector);
  results.add(g, words, index);
}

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

  DEVICE void take_elements(const Plan& plan) {
    const int count = plan.tiling.listed;
    // The odd ones come first, since places at fixed indices are the quickest to read.
    const int odd = count & 3;
    if (odd == 3) {
      take<3>(plan, 0);
    } else if (odd == 2) {
      take<2>(plan, 0);
    } else if (odd == 1) {
      take<1>(plan, 0);
    }
#pragma unroll 1
    for (int taken = odd; taken < count; taken += 4) take<4>(plan, taken);
  }

  DEVICE void take_words(const Tiling& tiling) {
#pragma unroll 1
    for (int taken = 0; taken < tiling.listed; taken += 4) {
#pragma unroll
      for (int g = 0; g < batch; ++g) {
        Wide vector;
#pragma unroll
        for (int w = 0; w < 4; ++w)
          vector.words[w] = load_shared<u32, u32>(firsts[g] + tiling.places[taken + w]);
        add_vector(results, g, vector, taken * 4 / int(sizeof(T)));
      }
    }
  }

  DEVICE void reduce(const Buffers& buffers, const Plan& plan, TileAddress start, i64 position, int outputs) {
    Targets<int, batch> targets = {buffers.output, {}};
    targets.output.data =
        computed_once(static_cast<char*>(buffers.output.data) + position * buffers.output.itemsize);
    const int own = threadIdx.x / warp_size * (batch * warp_size) + threadIdx.x % warp_size;
#pragma unroll 1
    for (int first = own; first < outputs; first += batch * num_threads) {
      int numbers[batch];
      // Past the end, the last output is made again. Storing the same value twice is cheaper than checking.
#pragma unroll
      for (int g = 0; g < batch; ++g) numbers[g] = smaller(first + g * warp_size, outputs - 1);
      int offsets[batch];
      add_up_jumps(offsets, plan.tiling, plan.tiling.offsets, numbers);
#pragma unroll
      for (int g = 0; g < batch; ++g) {
        firsts[g] = start + offsets[g];
        targets.positions[g] = numbers[g];
        results.start(g, plan, Op::is_centred ? pick<T>(plan, firsts[g]) : 0);
      }
      if (sizeof(T) <= 2 && plan.tiling.reading == read_words) {
        take_words(plan.tiling);
      } else {
        take_elements(plan);
      }
      if (!plan.tiling.is_in_order)
        add_up_jumps(targets.positions, plan.tiling, plan.tiling.positions, numbers);
      results.store(plan, targets);
    }
  }
};
