// Aligned loads. A vector may hold bytes from outside the view: they are padded over or left unused.
// Those bytes always lie between two elements of the view, and so in its allocation. See Span.
#pragma once
#include "plan.cuh"

template <int bytes>
struct alignas(bytes) Vector {
  u32 words[bytes / 4];
};
typedef Vector<vector_bytes> Wide;

template <int bytes>
DEVICE int misalignment(const char* address) {
  return int(reinterpret_cast<u64>(address) & (bytes - 1));
}

template <class V>
DEVICE V load(const char* address) {
  return *reinterpret_cast<const V*>(address);
}

// For input that is not read again: the caches evict it first, and keep the results instead.
template <int bytes>
DEVICE Vector<bytes> load_once(const char* address) {
#ifdef __CUDA_ARCH__
  Vector<bytes> vector;
  u32* words = vector.words;
  if (bytes == 8) {
    asm volatile("ld.global.cs.v2.u32 {%0, %1}, [%2];" : "=r"(words[0]), "=r"(words[1]) : "l"(address));
  } else {
    asm volatile("ld.global.cs.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[bytes / 4 - 2]), "=r"(words[bytes / 4 - 1])
                 : "l"(address));
  }
  return vector;
#else
  return load<Vector<bytes> >(address);
#endif
}

template <class T>
DEVICE typename Element<T>::Word load_element(const Plan& plan, const char* address) {
  typedef typename Element<T>::Bits Bits;
  typedef typename Element<T>::Word Word;
  return (Word(load<Bits>(address)) & Word(Bits(plan.keep))) ^ Word(Bits(plan.flip));
}

template <int bytes>
DEVICE Vector<bytes> decode(const Plan& plan, Vector<bytes> vector) {
#pragma unroll
  for (int w = 0; w < bytes / 4; ++w) {
    vector.words[w] = (vector.words[w] & u32(plan.keep >> w % 2 * 32)) ^ u32(plan.flip >> w % 2 * 32);
  }
  return vector;
}

template <class T, int bytes>
DEVICE typename Element<T>::Word element_of(const Vector<bytes>& vector, int j) {
  typedef typename Element<T>::Word Word;
  const int byte = j * int(sizeof(T));
  const u32 word = vector.words[byte / 4];
  if (sizeof(T) == 8) return Word(u64(vector.words[byte / 4 | 1]) << 32 | word);
  return typename Element<T>::Bits(word >> byte % 4 * 8);
}

template <class T, int count>
DEVICE void unpack(typename Element<T>::Word (&elements)[count], const Wide& vector) {
#pragma unroll
  for (int j = 0; j < count; ++j) elements[j] = element_of<T>(vector, j);
}

template <class T, int count>
DEVICE Vector<count * sizeof(T)> vector_of(const typename Element<T>::Word (&elements)[count]) {
  Vector<count * sizeof(T)> vector = {};
#pragma unroll
  for (int j = 0; j < count; ++j) {
    const int byte = j * int(sizeof(T));
    vector.words[byte / 4] |= u32(elements[j]) << byte % 4 * 8;
    if (sizeof(T) == 8) vector.words[byte / 4 | 1] = u32(u64(elements[j]) >> 32);
  }
  return vector;
}

template <class T>
DEVICE Wide repeated(typename Element<T>::Word word) {
  typename Element<T>::Word words[vector_bytes / sizeof(T)];
#pragma unroll
  for (int j = 0; j < int(vector_bytes / sizeof(T)); ++j) words[j] = word;
  return vector_of<T>(words);
}

// The memory from the view's lowest element to its highest. The allocation may end with either, so the
// vector around each is read element by element if it reaches outside.
struct Span {
  const char *begin, *end;

  DEVICE Span(const Buffers& buffers, const Plan& plan)
      : begin(buffers.input), end(buffers.input + plan.span) {}

  DEVICE bool holds(const char* address, i64 bytes) const {
    return address >= begin && address + bytes <= end;
  }

  DEVICE const char* end_of_whole_vectors() const { return end - misalignment<vector_bytes>(end); }

  // Elements outside come as zeros. It runs about twice in a launch, so it is kept small and not quick.
  template <class T, int bytes>
  DEVICE Vector<bytes> load_part(const char* address) const {
    const int bits = 8 * sizeof(T) % 64;
    u64 low = 0, high = 0;
#pragma unroll 1
    for (int at = bytes - int(sizeof(T)); at >= 0; at -= int(sizeof(T))) {
      high = bits ? high << bits | low >> (64 - bits) % 64 : low;
      low = bits ? low << bits : 0;
      if (holds(address + at, sizeof(T))) low |= load<typename Element<T>::Bits>(address + at);
    }
    Vector<bytes> vector;
#pragma unroll
    for (int w = 0; w < bytes / 4; ++w) vector.words[w] = u32((w < 2 ? low : high) >> w % 2 * 32);
    return vector;
  }

  // Loads those of `vectors` that have a bit in `chosen`.
  template <class T, int bytes, int n>
  DEVICE void load_parts(Vector<bytes> (&vectors)[n], u32 chosen, const char* first, i64 apart) const {
#pragma unroll 1
    for (int which = 0; chosen >> which; ++which) {
      if (!(chosen >> which & 1)) continue;
      const Vector<bytes> part = load_part<T, bytes>(first + which * apart);
#pragma unroll
      for (int u = 0; u < n; ++u) {
#pragma unroll
        for (int w = 0; w < bytes / 4; ++w)
          vectors[u].words[w] = u == which ? part.words[w] : vectors[u].words[w];
      }
    }
  }
};

DEVICE u32 low_bits(int count) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 320
  return __funnelshift_lc(~0u, 0u, count);
#else
  return count < 32 ? (1u << count) - 1 : ~0u;
#endif
}

// The bytes of `vector` before `end`, and those of `padding` from there on.
template <class T, int bytes>
DEVICE Vector<bytes> pad_from(Vector<bytes> vector, int end, const Vector<bytes>& padding) {
#pragma unroll
  for (int w = 0; w < bytes / 4; ++w) {
    const u32 kept = sizeof(T) >= 4 ? (end > 4 * w ? ~0u : 0u) : low_bits(larger(8 * end - 32 * w, 0));
    vector.words[w] = (vector.words[w] & kept) | (padding.words[w] & ~kept);
  }
  return vector;
}

template <class T>
DEVICE Wide reverse(const Wide& vector) {
  Wide reversed;
#pragma unroll
  for (int w = 0; w < 4; ++w) {
    const u32 word = vector.words[sizeof(T) == 8 ? w ^ 2 : 3 - w];
    reversed.words[w] = __byte_perm(word, 0, sizeof(T) == 1 ? 0x0123 : sizeof(T) == 2 ? 0x1032 : 0x3210);
  }
  return reversed;
}
