// CUDA's arithmetic intrinsics, in portable C++.
#pragma once
#include <math.h>
#include <string.h>

template <class To, class From>
inline To same_bits(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

inline float __uint_as_float(unsigned bits) { return same_bits<float>(bits); }
inline unsigned __float_as_uint(float value) { return same_bits<unsigned>(value); }
inline double __longlong_as_double(long long bits) { return same_bits<double>(bits); }
inline long long __double_as_longlong(double value) { return same_bits<long long>(value); }
inline double __dmul_rn(double a, double b) { return a * b; }
inline unsigned __umulhi(unsigned a, unsigned b) { return unsigned(1ull * a * b >> 32); }

inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  const unsigned long long low = 0xffffffffull;
  const unsigned long long middle = (a >> 32) * (b & low) + ((a & low) * (b & low) >> 32);
  const unsigned long long other_middle = (a & low) * (b >> 32) + (middle & low);
  return (a >> 32) * (b >> 32) + (middle >> 32) + (other_middle >> 32);
}

inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
  const unsigned long long bytes = 1ull * high << 32 | low;
  unsigned result = 0;
  for (int i = 0; i < 4; ++i) result |= unsigned(bytes >> (selector >> 4 * i & 7) * 8 & 0xff) << 8 * i;
  return result;
}

inline float half_to_float(unsigned short bits) {
  const unsigned sign = (bits & 0x8000u) << 16, magnitude = bits & 0x7fffu;
  if (magnitude >= 0x7c00) return __uint_as_float(sign | 0x7f800000u | magnitude << 13);
  if (magnitude >= 0x0400) return __uint_as_float(sign | ((magnitude << 13) + (112u << 23)));
  return __uint_as_float(sign | __float_as_uint(float(magnitude) / 16777216.0f));
}

inline double half_to_double(unsigned short bits) { return half_to_float(bits); }

// Rounds to the nearest, ties to even.
inline unsigned short float_to_half(float value) {
  const unsigned sign = __float_as_uint(value) >> 16 & 0x8000u,
                 magnitude = __float_as_uint(value) & 0x7fffffffu;
  unsigned half = (magnitude - (112u << 23) + 0xfffu + (magnitude >> 13 & 1)) >> 13;
  if (magnitude < 113u << 23) half = unsigned(rintf(fabsf(value) * 16777216.0f));
  if (magnitude >= 143u << 23) half = magnitude > 0x7f800000u ? 0x7e00u : 0x7c00u;
  return static_cast<unsigned short>(sign | half);
}
