// The operations. Each gives the kernels:
//   Acc, identity(), combine(a, b)   the accumulator
//   padding(plan, first)             a word that changes nothing, given the first element
//   add(acc, words, padding, at)     takes a few elements at once, in narrow arithmetic where it can
//   moved(acc, by)                   the same result, had the elements come `by` places later
//   store(plan, targets, accs)       writes a few results
#pragma once
#include "vectors.cuh"

// The index of the jth word given to `add` is first + j * step, where the step is not negative.
struct Indices {
  i64 first, step;
  DEVICE Indices backwards(int count) const { return Indices{first + (count - 1) * step, -step}; }
};

template <class T>
struct Operation {
  typedef T Type;
  typedef typename Element<T>::Word Word;
  typedef typename Element<T>::Value Value;
  static constexpr bool finds_index = false;
  static constexpr bool is_centred = false;  // its padding depends on the first element

  template <class Acc>
  static DEVICE Acc moved(Acc acc, int) {
    return acc;
  }
};

template <class Op>
DEVICE void store_result(const Plan& plan, Output output, i64 position, typename Op::Acc acc) {
  const typename Op::Acc accs[1] = {acc};
  Op::store(plan, Targets<i64, 1>{output, {position}}, accs);
}

// For a finite sum. Correcting by the remainder rounds as a division would, at a fraction of its cost.
DEVICE double divide_by_count(const Plan& plan, double sum) {
  const double estimate = sum * plan.inverse_count;
  const double remainder = fma(-estimate, double(plan.count), sum);
  return fma(remainder, plan.inverse_count, estimate);
}

template <class T>
struct FloatSum : Operation<T> {
  typedef typename Element<T>::Word Word;
  typedef double Acc;
  static DEVICE Acc identity() { return 0; }
  static DEVICE Acc combine(Acc a, Acc b) { return a + b; }
  static DEVICE Word padding(const Plan&, Word) { return 0; }

  template <int n>
  static DEVICE void add(Acc& acc, const Word (&words)[n], Word, Indices) {
    typename Element<T>::Value sum = Element<T>::value(words[0]);
#pragma unroll
    for (int j = 1; j < n; ++j) sum += Element<T>::value(words[j]);
    acc += sum;
  }

  template <class Position, int n>
  static DEVICE void store(const Plan& plan, const Targets<Position, n>& targets, const Acc (&accs)[n]) {
    const bool is_mean = plan.finish == finish_mean;
    double numbers[n];
#pragma unroll
    for (int g = 0; g < n; ++g) numbers[g] = accs[g] * (is_mean ? plan.inverse_count : 1);
    if (sizeof(T) == 8 && is_mean) {
#pragma unroll
      for (int g = 0; g < n; ++g) {
        if (accs[g] - accs[g] == 0) numbers[g] = divide_by_count(plan, accs[g]);
      }
    }
    targets.template store_numbers<T>(numbers);
  }
};

template <class T>
struct IntegerSum : Operation<T> {
  typedef typename Element<T>::Word Word;
  typedef u64 Acc;
  static DEVICE Acc identity() { return 0; }
  static DEVICE Acc combine(Acc a, Acc b) { return a + b; }
  static DEVICE Word padding(const Plan&, Word) { return 0; }

  template <int n>
  static DEVICE void add(Acc& acc, const Word (&words)[n], Word, Indices) {
    typename Choose<sizeof(T) <= 2, u32, u64>::Type sum = 0;
#pragma unroll
    for (int j = 0; j < n; ++j) sum += words[j];
    acc += sum;
  }

  template <class Position, int n>
  static DEVICE void store(const Plan& plan, const Targets<Position, n>& targets, const Acc (&accs)[n]) {
    const u64 bias = u64(T(plan.flip)) * u64(plan.count);  // flipping a sign bit added that much
    if (plan.finish == finish_mean) {
      double means[n];
#pragma unroll
      for (int g = 0; g < n; ++g) means[g] = divide_by_count(plan, double(i64(accs[g] - bias)));
      targets.template store_numbers<f64>(means);
    } else {
#pragma unroll
      for (int g = 0; g < n; ++g) targets.template store<u64>(g, accs[g] - bias);
    }
  }
};

template <class T>
struct FloatProduct : Operation<T> {
  typedef typename Element<T>::Word Word;
  typedef double Acc;
  static DEVICE Acc identity() { return 1; }
  static DEVICE Acc combine(Acc a, Acc b) { return a * b; }
  static DEVICE Word padding(const Plan&, Word) { return Element<T>::word(1); }

  template <int n>
  static DEVICE void add(Acc& acc, const Word (&words)[n], Word, Indices) {
#pragma unroll
    for (int j = 0; j < n; ++j) acc *= Element<T>::value(words[j]);
  }

  template <class Position, int n>
  static DEVICE void store(const Plan&, const Targets<Position, n>& targets, const Acc (&accs)[n]) {
    targets.template store_numbers<T>(accs);
  }
};

template <class T>
struct IntegerProduct : Operation<T> {
  typedef typename Element<T>::Word Word;
  typedef u64 Acc;
  static DEVICE Acc identity() { return 1; }
  static DEVICE Acc combine(Acc a, Acc b) { return a * b; }
  static DEVICE Word padding(const Plan& plan, Word) { return Word(T(plan.flip)) + 1; }

  template <int n>
  static DEVICE void add(Acc& acc, const Word (&words)[n], Word one, Indices) {
#pragma unroll
    for (int j = 0; j < n; ++j) acc *= u64(words[j]) - u64(one - 1);
  }

  template <class Position, int n>
  static DEVICE void store(const Plan&, const Targets<Position, n>& targets, const Acc (&accs)[n]) {
#pragma unroll
    for (int g = 0; g < n; ++g) targets.template store<u64>(g, accs[g]);
  }
};

template <class Value>
DEVICE Value larger_or_nan(Value a, Value b) {
  return a > b || a != a ? a : b;
}

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
DEVICE float larger_or_nan(float a, float b) {
  float result;
  asm("max.NaN.f32 %0, %1, %2;" : "=f"(result) : "f"(a), "f"(b));
  return result;
}
#endif

template <class T>
struct Max : Operation<T> {
  typedef typename Element<T>::Word Word;
  typedef typename Element<T>::Value Acc;
  static DEVICE Acc identity() { return Element<T>::value(Element<T>::lowest); }
  static DEVICE Acc combine(Acc a, Acc b) { return larger_or_nan(a, b); }
  static DEVICE Word padding(const Plan&, Word) { return Element<T>::lowest; }

  template <int n>
  static DEVICE void add(Acc& acc, const Word (&words)[n], Word, Indices) {
#pragma unroll
    for (int j = 0; j < n; ++j) acc = combine(acc, Element<T>::value(words[j]));
  }

  template <class Position, int n>
  static DEVICE void store(const Plan& plan, const Targets<Position, n>& targets, const Acc (&accs)[n]) {
    const Word flip = typename Element<T>::Bits(plan.flip);
    if (plan.finish == finish_truth) {
#pragma unroll
      for (int g = 0; g < n; ++g) targets.template store<u8>(g, Element<T>::word(accs[g]) != flip);
    } else {
#pragma unroll
      for (int g = 0; g < n; ++g) targets.template store<T>(g, Element<T>::word(accs[g]) ^ flip);
    }
  }
};

// Integers that order as NumPy's argmax orders values: NaN is the largest, and the zeros are equal.
DEVICE u32 order_key(u32 value) { return value; }
DEVICE u64 order_key(u64 value) { return value; }

DEVICE u32 order_key(float value) {
  const u32 bits = __float_as_uint(value), sign = 1u << 31;
  return value != value ? ~0u : value < 0 ? ~bits : bits | sign;
}

DEVICE u64 order_key(double value) {
  const u64 bits = u64(__double_as_longlong(value)), sign = 1ull << 63;
  return value != value ? ~0ull : value < 0 ? ~bits : bits | sign;
}

template <class T>
struct ArgMax : Operation<T> {
  typedef typename Element<T>::Word Word;
  typedef typename Element<T>::Value Value;
  static constexpr bool finds_index = true;
  struct Acc {
    i64 index;
    Word key;
  };
  static DEVICE Acc identity() { return Acc{0, 0}; }
  static DEVICE Word padding(const Plan&, Word) { return Element<T>::lowest; }
  static DEVICE Acc moved(Acc acc, int by) { return Acc{acc.index + by, acc.key}; }

  static DEVICE Acc combine(Acc a, Acc b) {
    const bool second = (b.key > a.key) | ((b.key == a.key) & (b.index < a.index));
    return Acc{second ? b.index : a.index, second ? b.key : a.key};
  }

  template <int n>
  static DEVICE void add(Acc& acc, const Word (&words)[n], Word, Indices at) {
    u32 j;
    const Value best = first_largest(words, j, static_cast<T*>(nullptr));
    acc = combine(acc, Acc{i64(u64(at.first) + j * u64(at.step)), order_key(best)});
  }

  // Padding can only tie for the lead when every element is the lowest value, and then the first wins.
  template <class Position, int n>
  static DEVICE void store(const Plan&, const Targets<Position, n>& targets, const Acc (&accs)[n]) {
    const Word lowest = order_key(Element<T>::value(Element<T>::lowest));
#pragma unroll
    for (int g = 0; g < n; ++g)
      targets.template store<u64>(g, accs[g].key == lowest ? 0 : u64(accs[g].index));
  }

 private:
  template <int n>
  static DEVICE Value first_largest(const Word (&words)[n], u32& where, void*) {
    Value best = Element<T>::value(words[0]);
    where = 0;
#pragma unroll
    for (int j = 1; j < n; ++j) {
      const Value value = Element<T>::value(words[j]);
      const bool better = !(value <= best) & (best == best);
      best = better ? value : best;
      where = better ? j : where;
    }
    return best;
  }

  // A byte leaves room for its position in the same word.
  template <int n>
  static DEVICE Value first_largest(const Word (&words)[n], u32& where, u8*) {
    u32 best = 0;
#pragma unroll
    for (int j = 0; j < n; ++j) best = larger(best, u32(words[j]) * 256 + (255 - j));
    where = 255 - best % 256;
    return best / 256;
  }
};
