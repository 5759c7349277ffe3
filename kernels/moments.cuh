// Variance, standard deviation and norm, in one pass.
//
// Deviations from the first element are summed with their squares. That element is at most sqrt(count)
// standard deviations from the mean, so the final subtraction loses at most log2(count) bits. The sums
// have more than that to spare: they are doubles, and pairs of doubles for 64-bit elements.
//
// Bytes and 16-bit floats are summed as they are. They have so few digits that the sums of up to 2^29
// elements of like size are exact. An element of another size bounds the loss as the first one does above.
#pragma once
#include "operations.cuh"

struct PlainSum {
  double high;
  DEVICE double total() const { return high; }
  DEVICE void add(double value) { high += value; }
  DEVICE void add(PlainSum other) { high += other.high; }
  DEVICE void add_square(double value) { high += value * value; }
};

// Keeps the rounding error of every step.
struct CompensatedSum {
  double high, error;
  DEVICE double low() const { return high - high == 0 ? error : 0; }
  DEVICE double total() const { return high + low(); }

  DEVICE void add(double value) {
    const double sum = high + value, taken = sum - high;
    error += (high - (sum - taken)) + (value - taken);
    high = sum;
  }

  DEVICE void add(CompensatedSum other) {
    add(other.high);
    error += other.error;
  }

  DEVICE void add_square(double value) {
    const double square = __dmul_rn(value, value);  // not fused with the addition
    add(square);
    error += fma(value, value, -square);
  }
};

// A 16-bit result needs no more than the quick root of a float, where a float can hold the number.
template <class Real>
DEVICE double square_root(double number, Output output) {
#ifdef __CUDA_ARCH__
  float root = float(number);
  if (sizeof(Real) == 2 && output.itemsize == 2 && root > 1e-30f && root < 1e30f) {
    asm("sqrt.approx.ftz.f32 %0, %0;" : "+f"(root));
    return root;
  }
#endif
  return sqrt(number);
}

// renorm wants the factors that bring norms down to the limit.
template <int n>
DEVICE void turn_into_factors(double (&norms)[n], const Plan& plan) {
#pragma unroll
  for (int g = 0; g < n; ++g) norms[g] = norms[g] > plan.parameter ? plan.parameter / norms[g] : 1;
}

template <class T>
struct Moments : Operation<T> {
  typedef typename Element<T>::Word Word;
  typedef typename Element<T>::Real Real;
  static constexpr bool is_short_float = sizeof(Real) == 2;
  static constexpr bool is_centred = sizeof(T) > 1 && !is_short_float;
  typedef typename Choose<sizeof(T) == 8, CompensatedSum, PlainSum>::Type Sum;
  struct Acc {
    Sum deviations, squares;
  };
  static DEVICE Acc identity() { return Acc{}; }

  static DEVICE Acc combine(Acc a, Acc b) {
    a.deviations.add(b.deviations);
    a.squares.add(b.squares);
    return a;
  }

  // The origin that deviations are taken from: the first element, or zero.
  static DEVICE Word padding(const Plan& plan, Word first) {
    return is_centred && is_variance(plan) ? first : Word(typename Element<T>::Bits(plan.flip));
  }

  template <int n>
  static DEVICE void add(Acc& acc, const Word (&words)[n], Word origin, Indices) {
    add_words(acc, words, origin, static_cast<T*>(nullptr));
  }

  // Takes the sum of `count` bytes, and the sum of their squares.
  static DEVICE void add_totals(Acc& acc, int count, u32 sum, u32 squares, u32 origin) {
    const int deviations = int(sum) - count * int(origin);
    acc.deviations.add(double(deviations));
    acc.squares.add(double(squares - origin * (sum + deviations)));
  }

  template <class Position, int n>
  static DEVICE void store(const Plan& plan, const Targets<Position, n>& targets, const Acc (&accs)[n]) {
    double numbers[n];
    if (is_variance(plan)) {
#pragma unroll
      for (int g = 0; g < n; ++g)
        numbers[g] = spread(plan, accs[g].deviations, accs[g].squares) * plan.parameter;
    } else if (plan.finish == finish_mean) {
#pragma unroll
      for (int g = 0; g < n; ++g) numbers[g] = accs[g].deviations.total() * plan.inverse_count;
    } else {
#pragma unroll
      for (int g = 0; g < n; ++g) numbers[g] = accs[g].squares.total();
    }
    if (plan.finish != finish_variance && plan.finish != finish_mean) {
#pragma unroll
      for (int g = 0; g < n; ++g) numbers[g] = square_root<Real>(numbers[g], targets.output);
      if (plan.finish == finish_factor) turn_into_factors(numbers, plan);
    }
    targets.template store_numbers<Real>(numbers);
  }

 private:
  // The sum of squared deviations from the mean. Elements of 32 bits or fewer cannot make it overflow.
  // The square's rounding error is taken off too, so that exact sums of equal elements give zero.
  static DEVICE double spread(const Plan& plan, PlainSum deviations, PlainSum squares) {
    const double square = __dmul_rn(deviations.high, deviations.high);
    const double error = fma(deviations.high, deviations.high, -square);
    const double sum = (fma(double(plan.count), squares.high, -square) - error) * plan.inverse_count;
    return sum < 0 ? 0 : sum;
  }

  static DEVICE double spread(const Plan& plan, CompensatedSum deviations, CompensatedSum squares) {
    const double mean = deviations.high * plan.inverse_count;
    if (squares.high - squares.high != 0) return squares.high + 0 * mean;  // overflow, or NaN
    const double left = fma(-double(plan.count), mean, deviations.high) + deviations.low();
    const double small = squares.low() - mean * (deviations.low() + left);
    const double sum = fma(-mean, deviations.high, squares.high) + small;
    return sum < 0 ? 0 : sum;
  }

  static DEVICE double deviation(Word word, Word origin, void*) {
    return double(Element<T>::value(word)) - double(Element<T>::value(origin));
  }

  static DEVICE double deviation(Word word, Word, f16*) { return half_to_double(u16(word)); }
  static DEVICE double deviation(Word word, Word, bf16*) { return Element<T>::value(word); }

  // Subtracting first keeps the low bits that a double would drop.
  static DEVICE double deviation(Word value, Word origin, u64*) {
    const double distance = double(larger(value, origin) - smaller(value, origin));
    return value < origin ? -distance : distance;
  }

  template <int n>
  static DEVICE void add_words(Acc& acc, const Word (&words)[n], Word origin, void*) {
#pragma unroll
    for (int j = 0; j < n; ++j) {
      const double distance = deviation(words[j], origin, static_cast<T*>(nullptr));
      acc.deviations.add(distance);
      acc.squares.add_square(distance);
    }
  }

  // A few bytes are summed exactly as integers, which is quicker than converting each.
  template <int n>
  static DEVICE void add_words(Acc& acc, const Word (&words)[n], Word origin, u8*) {
    u32 sum = 0, squares = 0;
#pragma unroll
    for (int j = 0; j < n; ++j) {
      sum += words[j];
      squares += words[j] * words[j];
    }
    add_totals(acc, n, sum, squares, origin);
  }
};
