// Writing results.
#pragma once
#include "platform.cuh"

// A small result stays in the cache for the next kernel. A large one is streamed past it.
struct Output {
  void* data;
  int streamed;
  int itemsize;
};

#define STORE_WORD(type, constraint, value)                                    \
  asm volatile("{ .reg .pred p; setp.ne.s32 p, %2, 0; @p st.global.cs." type   \
               " [%0], %1; @!p st.global." type " [%0], %1; }" ::"l"(address), \
               constraint(value), "r"(output.streamed))

template <class T>
DEVICE void store_word(Output output, i64 at, typename Element<T>::Word word) {
  typedef typename Element<T>::Bits Bits;
  Bits* address = static_cast<Bits*>(output.data) + at;
#ifdef __CUDA_ARCH__
  if (sizeof(T) == 1) STORE_WORD("u8", "r", u32(word));
  if (sizeof(T) == 2) STORE_WORD("u16", "r", u32(word));
  if (sizeof(T) == 4) STORE_WORD("u32", "r", u32(word));
  if (sizeof(T) == 8) STORE_WORD("u64", "l", u64(word));
#else
  *address = Bits(word);
#endif
}

// Where a thread's results go. Short reductions store several at once, which share each decision on the way.
template <class Position, int n>
struct Targets {
  Output output;
  Position positions[n];

  template <class T>
  DEVICE void store(int which, typename Element<T>::Word word) const {
    store_word<T>(output, positions[which], word);
  }

  // A result of any type may be wanted as float32 or float64 instead.
  template <class T>
  DEVICE void store_numbers(const double (&numbers)[n]) const {
    if (output.itemsize == sizeof(T)) {
      store_rounded<T>(numbers);
    } else if (sizeof(T) == 8 || (sizeof(T) == 2 && output.itemsize == 4)) {
      store_rounded<f32>(numbers);
    } else {
      store_rounded<f64>(numbers);
    }
  }

 private:
  template <class T>
  DEVICE void store_rounded(const double (&numbers)[n]) const {
#pragma unroll
    for (int g = 0; g < n; ++g) store<T>(g, Element<T>::word(typename Element<T>::Value(numbers[g])));
  }
};
