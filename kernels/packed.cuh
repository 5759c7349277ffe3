// Adding a whole vector to an accumulator. Narrow elements arrive faster than a multiprocessor can unpack
// them one by one, so the common operations on them work on whole words.
#pragma once
#include "norms.cuh"

// The sum of the products of four pairs of bytes, added to `sum`.
DEVICE u32 dot_bytes(u32 a, u32 b, u32 sum) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 610
  asm("dp4a.u32.u32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
#else
  for (int shift = 0; shift < 32; shift += 8) sum += (a >> shift & 0xff) * (b >> shift & 0xff);
#endif
  return sum;
}

template <class Op>
DEVICE void add_vector(Op, typename Op::Acc& acc, const Wide& vector, typename Op::Word padding, Indices at) {
  typename Op::Word words[vector_bytes / sizeof(typename Op::Type)];
  unpack<typename Op::Type>(words, vector);
  Op::add(acc, words, padding, at);
}

template <int n>
DEVICE void add_bytes(u64& acc, const u32 (&words)[n]) {
  u32 sum = 0;
#pragma unroll
  for (int w = 0; w < n; ++w) sum = dot_bytes(words[w], 0x01010101u, sum);
  acc += sum;
}

template <int n>
DEVICE void add_bytes(Moments<u8>::Acc& acc, const u32 (&words)[n], u32 origin) {
  u32 sum = 0, squares = 0;
#pragma unroll
  for (int w = 0; w < n; ++w) {
    sum = dot_bytes(words[w], 0x01010101u, sum);
    squares = dot_bytes(words[w], words[w], squares);
  }
  Moments<u8>::add_totals(acc, 4 * n, sum, squares, origin);
}

DEVICE void add_vector(IntegerSum<u8>, u64& acc, const Wide& vector, u32, Indices) {
  add_bytes(acc, vector.words);
}

DEVICE void add_vector(Moments<u8>, Moments<u8>::Acc& acc, const Wide& vector, u32 origin, Indices) {
  add_bytes(acc, vector.words, origin);
}

// Words compare by their top bits first, so an element only has to be shifted to the top.
template <int bits>
DEVICE u32 largest_part(u32 best, const Wide& vector) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900 && CUDA_RELEASE >= 1200
  // Hopper compares both halves of a word at once.
  u32 pair = vector.words[0];
#pragma unroll
  for (int part = 1; part < 64 / bits; ++part)
    asm("max.u16x2 %0, %0, %1;" : "+r"(pair) : "r"(vector.words[part % 4] << part / 4 * bits));
  return larger(best, larger(pair, pair << 16) >> (32 - bits));
#else
  best <<= 32 - bits;
#pragma unroll
  for (int part = 0; part < 128 / bits; ++part)
    best = larger(best, vector.words[part % 4] << part / 4 * bits);
  return best >> (32 - bits);
#endif
}

DEVICE void add_vector(Max<u8>, u32& acc, const Wide& vector, u32, Indices) {
  acc = largest_part<8>(acc, vector);
}
DEVICE void add_vector(Max<u16>, u32& acc, const Wide& vector, u32, Indices) {
  acc = largest_part<16>(acc, vector);
}

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
DEVICE void add_vector(Max<f16>, float& acc, const Wide& vector, u32 padding, Indices at) {
  u32 pair = vector.words[0];
#pragma unroll
  for (int w = 1; w < 4; ++w) asm("max.NaN.f16x2 %0, %0, %1;" : "+r"(pair) : "r"(vector.words[w]));
  const u32 halves[2] = {pair & 0xffff, pair >> 16};
  Max<f16>::add(acc, halves, padding, at);
}

DEVICE void add_vector(Max<bf16>, float& acc, const Wide& vector, u32 padding, Indices at) {
  u32 pair = vector.words[0];
#pragma unroll
  for (int w = 1; w < 4; ++w) asm("max.NaN.bf16x2 %0, %0, %1;" : "+r"(pair) : "r"(vector.words[w]));
  const u32 halves[2] = {pair & 0xffff, pair >> 16};
  Max<bf16>::add(acc, halves, padding, at);
}
#endif

// Adds vectors that lie `apart` elements apart in one run. `at` indexes the elements of the first.
template <class Op, int n>
DEVICE void add_vectors(Op op, typename Op::Acc& acc, const Wide (&vectors)[n], typename Op::Word padding,
                        Indices at, i64) {
#pragma unroll
  for (int u = 0; u < n; ++u) add_vector(op, acc, vectors[u], padding, at);
}

// A maximum is cheaper than its index, so only the vector that holds it is searched.
template <class T, int n>
DEVICE void add_vectors(ArgMax<T> op, typename ArgMax<T>::Acc& acc, const Wide (&vectors)[n],
                        typename ArgMax<T>::Word padding, Indices at, i64 apart) {
  const bool backwards = at.step < 0;
  typename ArgMax<T>::Word best = 0;
  Wide chosen = vectors[0];
  u32 which = 0;
#pragma unroll
  for (int u = 0; u < n; ++u) {
    typename Max<T>::Acc largest = Max<T>::identity();
    add_vector(Max<T>(), largest, vectors[u], padding, at);
    const typename ArgMax<T>::Word key = order_key(largest);
    if (u == 0 || key > best || (backwards && key == best)) best = key, chosen = vectors[u], which = u;
  }
  at.first += which * (apart * at.step);
  if (backwards) chosen = reverse<T>(chosen), at = at.backwards(vector_bytes / sizeof(T));
  add_vector(op, acc, chosen, padding, at);
}

// Adds each element of the vectors to the accumulator of its column.
template <class Op, int width, int bytes, int n>
DEVICE void add_columns(Op, typename Op::Acc (&accs)[width], const Vector<bytes> (&vectors)[n],
                        const Vector<bytes>& paddings, Indices at) {
#pragma unroll
  for (int j = 0; j < width; ++j) {
    typename Op::Word words[n];
#pragma unroll
    for (int u = 0; u < n; ++u) words[u] = element_of<typename Op::Type>(vectors[u], j);
    Op::add(accs[j], words, element_of<typename Op::Type>(paddings, j), at);
  }
}

// Byte `j` of four vectors, as one word. Neighbouring columns share most of this work.
DEVICE u32 column_word(const Vector<8>* vectors, int j) {
  const u32 pairs = j % 4 < 2 ? 0x5140 : 0x7362;
  const u32 low = __byte_perm(vectors[0].words[j / 4], vectors[1].words[j / 4], pairs);
  const u32 high = __byte_perm(vectors[2].words[j / 4], vectors[3].words[j / 4], pairs);
  return __byte_perm(low, high, j % 2 ? 0x7632 : 0x5410);
}

DEVICE void add_columns(IntegerSum<u8>, u64 (&accs)[8], const Vector<8> (&vectors)[8], const Vector<8>&,
                        Indices) {
#pragma unroll
  for (int j = 0; j < 8; ++j) {
    const u32 words[2] = {column_word(vectors, j), column_word(vectors + 4, j)};
    add_bytes(accs[j], words);
  }
}

DEVICE void add_columns(Moments<u8>, Moments<u8>::Acc (&accs)[8], const Vector<8> (&vectors)[8],
                        const Vector<8>& origins, Indices) {
#pragma unroll
  for (int j = 0; j < 8; ++j) {
    const u32 words[2] = {column_word(vectors, j), column_word(vectors + 4, j)};
    add_bytes(accs[j], words, element_of<u8>(origins, j));
  }
}
