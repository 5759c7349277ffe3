// Adding a tile's elements to one output, run by run. Lanes may share a run.
#pragma once
#include "packed.cuh"
#include "tile_copy.cuh"

// From the numbers of some of a tile's outputs to their offsets or positions.
template <int n>
DEVICE void add_up_jumps(int (&sums)[n], const Tiling& tiling, const Jumps& jumps, const int (&numbers)[n]) {
#pragma unroll
  for (int g = 0; g < n; ++g) sums[g] = numbers[g] * jumps.each;
  if (tiling.kept_rank == 1) return;
#pragma unroll
  for (int g = 0; g < n; ++g) sums[g] += int(__umulhi(numbers[g], tiling.second_magic)) * jumps.second;
  if (tiling.kept_rank == 2) return;
#pragma unroll
  for (int g = 0; g < n; ++g) sums[g] += int(__umulhi(numbers[g], tiling.third_magic)) * jumps.third;
}

DEVICE int add_up_jumps(const Tiling& tiling, const Jumps& jumps, int number) {
  const int numbers[1] = {number};
  int sums[1];
  add_up_jumps(sums, tiling, jumps, numbers);
  return sums[0];
}

// Narrow elements were decoded with the whole tile.
template <class T>
DEVICE typename Element<T>::Word pick(const Plan& plan, TileAddress address) {
  typedef typename Element<T>::Word Word;
  const Word word = load_shared<Word, typename Element<T>::Bits>(address);
  return sizeof(T) <= 2 ? word : (word & Word(plan.keep)) ^ Word(plan.flip);
}

// One lane's elements of a run, taken one by one.
template <class Op>
struct SpacedRun {
  TileAddress next;
  int apart;
  Indices indices;

  template <int n>
  DEVICE void take(typename Op::Acc& acc, const Plan& plan, typename Op::Word padding) {
    typename Op::Word words[n];
#pragma unroll
    for (int j = 0; j < n; ++j) words[j] = pick<typename Op::Type>(plan, next + j * apart);
    next += n * apart;
    Op::add(acc, words, padding, indices);
    indices.first += n * indices.step;
  }

  DEVICE void add_to(typename Op::Acc& acc, const Plan& plan, int count, typename Op::Word padding) {
    if (sizeof(typename Op::Type) == 1) {
#pragma unroll 1
      for (; count >= 16; count -= 16) take<16>(acc, plan, padding);
    }
#pragma unroll 1
    for (; count >= 8; count -= 8) take<8>(acc, plan, padding);
    if (count & 4) take<4>(acc, plan, padding);
    if (count & 2) take<2>(acc, plan, padding);
    if (count & 1) take<1>(acc, plan, padding);
  }
};

// A packed run in shared memory, read as vectors. Only narrow elements are worth the cost of realigning.
template <class T>
struct PackedRun {
  const Plan& plan;
  TileAddress first;
  int bytes;
  Wide paddings;

  DEVICE Wide vector_at(int at) const {
    if (sizeof(T) > 2) return decode(plan, load_shared_vector(first + at));
    if (plan.tiling.reading == read_aligned) return load_shared_vector(first + at);
    const TileAddress aligned = first - first % 4 + at;
    u32 words[5];
#pragma unroll
    for (int w = 0; w < 5; ++w) words[w] = load_shared<u32, u32>(aligned + 4 * w);
    Wide vector;
#pragma unroll
    for (int w = 0; w < 4; ++w)
      vector.words[w] = __byte_perm(words[w], words[w + 1], 0x3210 + 0x1111 * u32(first % 4));
    return vector;
  }

  DEVICE Wide padded_at(int at) const { return pad_from<T>(vector_at(at), bytes - at, paddings); }
};

template <class Op>
DEVICE void add_packed(Op op, typename Op::Acc& acc, const PackedRun<typename Op::Type>& run, Lanes lanes,
                       typename Op::Word padding, i64) {
  int at = lanes.lane * vector_bytes;
#pragma unroll 1
  for (; at + vector_bytes <= run.bytes; at += lanes.count * vector_bytes)
    add_vector(op, acc, run.vector_at(at), padding, Indices{0, 0});
  if (at < run.bytes) add_vector(op, acc, run.padded_at(at), padding, Indices{0, 0});
}

// A maximum is cheaper than its index, so only the vector that holds it is searched.
template <class T>
DEVICE void add_packed(ArgMax<T> op, typename ArgMax<T>::Acc& acc, const PackedRun<T>& run, Lanes lanes,
                       typename ArgMax<T>::Word padding, i64 index) {
  int at = lanes.lane * vector_bytes, chosen = at;
  if (at >= run.bytes) return;
  typename ArgMax<T>::Word best = 0;
#pragma unroll 1
  for (; run.bytes > lanes.count * vector_bytes && at < run.bytes; at += lanes.count * vector_bytes) {
    Wide vector = run.vector_at(at);
    if (at + vector_bytes > run.bytes) vector = pad_from<T>(vector, run.bytes - at, run.paddings);
    typename Max<T>::Acc largest = Max<T>::identity();
    add_vector(Max<T>(), largest, vector, padding, Indices{0, 0});
    if (order_key(largest) > best) best = order_key(largest), chosen = at;
  }
  add_vector(op, acc, run.padded_at(chosen), padding, Indices{index + chosen / int(sizeof(T)), 1});
}

// Adds one lane's share of the output whose first element is at `first`, and has the index `index`.
template <class Op>
DEVICE void add_share(typename Op::Acc& acc, const Plan& plan, Box box, TileAddress first, i64 index,
                      Lanes lanes, typename Op::Word padding) {
  typedef typename Op::Type T;
  const Tiling& tiling = plan.tiling;
  const Lanes along(tiling.run_lane_bits);
  int stride = tiling.run_stride;
  if (Op::finds_index && plan.lead.step < 0) {
    first += (box.run - 1) * stride;
    index -= box.run - 1;
    stride = -stride;
  }
  const int count = (box.run - along.lane + along.count - 1) >> tiling.run_lane_bits;
#pragma unroll 1
  for (int fold = lanes.lane >> tiling.run_lane_bits; fold < box.folds;
       fold += lanes.count >> tiling.run_lane_bits) {
    const TileAddress run =
        first + (fold * tiling.folds.each + divide_small(fold, tiling.fold_magic) * tiling.folds.second);
    if (tiling.reading == read_singly) {
      SpacedRun<Op> spaced = {
          run + along.lane * stride, along.count * stride, {index + along.lane, i64(u32(along.count))}};
      spaced.add_to(acc, plan, count, padding);
    } else {
      const PackedRun<T> packed = {plan, run, box.run * int(sizeof(T)), repeated<T>(padding)};
      add_packed(Op(), acc, packed, along, padding, index);
    }
  }
}
