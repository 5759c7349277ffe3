// Constants and number types. No outside header is used, since NVRTC has none.
#pragma once

#ifdef __CUDACC__
#define DEVICE __device__ __forceinline__
#define CUDA_RELEASE (__CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__)
#else
#include "cpu/emulation.h"
#endif

// The launch planner reads these from this file.
constexpr int warp_size = 32;
constexpr int num_threads = 256;
constexpr int thread_work_size = 4;  // vectors that a thread loads before it uses the first
constexpr int block_work_size = num_threads * thread_work_size;
constexpr int vector_bytes = 16;
constexpr int line_bytes = 128;    // of the caches
constexpr int segment_lines = 8;   // see tile_copy.cuh
constexpr int tile_bytes = 38400;  // five tiles leave a multiprocessor of an H100 room for its L1 cache
constexpr int max_listed = 128;    // elements or words of a reduction whose places a plan can list
constexpr int max_dims = 32;
constexpr int max_split_tiles = 16384;  // counters at the start of the workspace

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef long long i64;
typedef float f32;
typedef double f64;
struct f16 {
  u16 bits;
};
struct bf16 {
  u16 bits;
};

template <bool first, class A, class B>
struct Choose {
  typedef A Type;
};
template <class A, class B>
struct Choose<false, A, B> {
  typedef B Type;
};

template <class T>
DEVICE T smaller(T a, T b) {
  return a < b ? a : b;
}

template <class T>
DEVICE T larger(T a, T b) {
  return a > b ? a : b;
}

// Hides how a value was made. The compiler would otherwise make it again at each use, to save a register.
template <class T>
DEVICE T* computed_once(T* pointer) {
#ifdef __CUDA_ARCH__
  asm("" : "+l"(pointer));
#endif
  return pointer;
}

#ifdef __CUDACC__
DEVICE float half_to_float(u16 bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

DEVICE double half_to_double(u16 bits) {
  double value;
  asm("cvt.f64.f16 %0, %1;" : "=d"(value) : "h"(bits));
  return value;
}

DEVICE u16 float_to_half(float value) {
  u16 bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}
#endif

// How an element is held in memory (Bits), in a register (Word) and in arithmetic (Value), and what
// its mean is stored as (Real). Signed integers and bool use the unsigned types: see Plan::flip.
template <class T>
struct Element {
  typedef T Bits;
  typedef typename Choose<sizeof(T) == 8, u64, u32>::Type Word;
  typedef Word Value;
  typedef f64 Real;
  static constexpr Word lowest = 0;
  static DEVICE Value value(Word word) { return word; }
  static DEVICE Word word(Value value) { return value; }
};

template <>
struct Element<f16> {
  typedef u16 Bits;
  typedef u32 Word;
  typedef float Value;
  typedef f16 Real;
  static constexpr Word lowest = 0xfc00u;
  static DEVICE Value value(Word word) { return half_to_float(u16(word)); }
  static DEVICE Word word(Value value) { return float_to_half(value); }
};

template <>
struct Element<bf16> {
  typedef u16 Bits;
  typedef u32 Word;
  typedef float Value;
  typedef bf16 Real;
  static constexpr Word lowest = 0xff80u;
  static DEVICE Value value(Word word) { return __uint_as_float(word << 16); }

  // Rounds to the nearest, ties to even.
  static DEVICE Word word(Value value) {
    const u32 bits = __float_as_uint(value);
    return value != value ? 0x7fc0u : (bits + 0x7fffu + (bits >> 16 & 1)) >> 16;
  }
};

template <>
struct Element<f32> {
  typedef u32 Bits;
  typedef u32 Word;
  typedef float Value;
  typedef f32 Real;
  static constexpr Word lowest = 0xff800000u;
  static DEVICE Value value(Word word) { return __uint_as_float(word); }
  static DEVICE Word word(Value value) { return __float_as_uint(value); }
};

template <>
struct Element<f64> {
  typedef u64 Bits;
  typedef u64 Word;
  typedef double Value;
  typedef f64 Real;
  static constexpr Word lowest = 0xfff0000000000000ull;
  static DEVICE Value value(Word word) { return __longlong_as_double(i64(word)); }
  static DEVICE Word word(Value value) { return u64(__double_as_longlong(value)); }
};
