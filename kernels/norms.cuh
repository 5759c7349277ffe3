// Norms of the types for which Moments is too slow or overflows.
#pragma once
#include "moments.cuh"

// The square of a 16-bit float is exact in float32, so a few are added there, as in a sum.
template <class T>
struct Norm : Operation<T> {
  typedef typename Element<T>::Word Word;
  typedef double Acc;
  static DEVICE Acc identity() { return 0; }
  static DEVICE Acc combine(Acc a, Acc b) { return a + b; }
  static DEVICE Word padding(const Plan&, Word) { return 0; }

  template <int n>
  static DEVICE void add(Acc& acc, const Word (&words)[n], Word, Indices) {
    float sum = 0;
#pragma unroll
    for (int j = 0; j < n; ++j) sum += Element<T>::value(words[j]) * Element<T>::value(words[j]);
    if (fits(sum, static_cast<T*>(nullptr))) {
      acc += sum;
      return;
    }
#pragma unroll
    for (int j = 0; j < n; ++j) acc += double(Element<T>::value(words[j])) * Element<T>::value(words[j]);
  }

  template <class Position, int n>
  static DEVICE void store(const Plan& plan, const Targets<Position, n>& targets, const Acc (&accs)[n]) {
    double norms[n];
#pragma unroll
    for (int g = 0; g < n; ++g) norms[g] = square_root<T>(accs[g], targets.output);
    if (plan.finish == finish_factor) turn_into_factors(norms, plan);
    targets.template store_numbers<T>(norms);
  }

 private:
  // bfloat16 has the range of float32, so its squares may overflow or vanish there.
  static DEVICE bool fits(float sum, bf16*) { return sum > 1e-30f && sum < 1e38f; }
  static DEVICE bool fits(float, f16*) { return true; }
};

// The norm of float64, whose squares may not fit in a double. They are summed at three scales at once,
// and the result comes from one that neither overflowed nor vanished.
template <>
struct Norm<f64> : Operation<f64> {
  struct Acc {
    CompensatedSum squares;
    double shrunk, grown;
  };
  static DEVICE Acc identity() { return Acc{}; }
  static DEVICE Word padding(const Plan&, Word) { return 0; }

  static DEVICE Acc combine(Acc a, Acc b) {
    a.squares.add(b.squares);
    return Acc{a.squares, a.shrunk + b.shrunk, a.grown + b.grown};
  }

  template <int n>
  static DEVICE void add(Acc& acc, const Word (&words)[n], Word, Indices) {
#pragma unroll
    for (int j = 0; j < n; ++j) {
      const double value = Element<f64>::value(words[j]);
      const double shrunk = value * power_of_two(-600), grown = value * power_of_two(600);
      acc.squares.add_square(value);
      acc.shrunk += shrunk * shrunk;
      acc.grown += grown * grown;
    }
  }

  template <class Position, int n>
  static DEVICE void store(const Plan& plan, const Targets<Position, n>& targets, const Acc (&accs)[n]) {
    double norms[n];
#pragma unroll
    for (int g = 0; g < n; ++g) norms[g] = norm_of(accs[g]);
    if (plan.finish == finish_factor) turn_into_factors(norms, plan);
    targets.template store_numbers<f64>(norms);
  }

 private:
  static DEVICE double norm_of(const Acc& acc) {
    double squares = acc.squares.total(), scale = 1;
    if (acc.squares.high > power_of_two(1000)) squares = acc.shrunk, scale = power_of_two(600);
    if (acc.squares.high < power_of_two(-900)) squares = acc.grown, scale = power_of_two(-600);
    return sqrt(squares) * scale;
  }

  static DEVICE double power_of_two(int exponent) { return __longlong_as_double(i64(1023 + exponent) << 52); }
};
