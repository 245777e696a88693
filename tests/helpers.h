#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <random>

#include "backends/cpu/runtime/isa.h"
#include "core/base/error.h"
#include "core/ops/ops.h"

namespace ingot::test {

/// The same rolls with every standard library.
class Dice {
 public:
  explicit Dice(unsigned seed) : random_(seed) {}

  int64_t below(int64_t end) { return static_cast<int64_t>(random_() % end); }
  int64_t among(std::initializer_list<int64_t> choices) { return choices.begin()[below(std::ssize(choices))]; }
  /// A size at or beside the width of a vector, a tile or a block.
  int64_t edge() { return among({1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 13, 15, 16, 17, 24, 25, 31, 32, 33, 63, 64, 65, 129}); }

 private:
  std::mt19937_64 random_;
};

inline std::vector<cpu::Isa> host_isas() {
  if (cpu::host_isa() == cpu::Isa::neon) return {cpu::Isa::neon};
  std::vector isas{cpu::Isa::generic, cpu::Isa::avx2, cpu::Isa::avx512};
  isas.resize(static_cast<size_t>(cpu::host_isa()) + 1);
  return isas;
}

inline Tensor noise(const Ints& shape, unsigned seed = 0) {
  Tensor tensor(DType::f32, shape);
  std::mt19937 random(seed);
  std::normal_distribution<double> normal;
  for (int64_t i = 0; i < tensor.count(); ++i) tensor.set_real(i, normal(random));
  return tensor;
}

inline int64_t count_of(const Module& module, const OpDef& op) {
  int64_t count = 0;
  for_each_node(*module.program, [&](const Node& node) { count += node.is(op) ? 1 : 0; });
  return count;
}

inline double largest_difference(const Tensor& a, const Tensor& b) {
  REQUIRE(describe(a) == describe(b));
  double largest = 0;
  for (int64_t i = 0; i < a.count(); ++i) {
    const double difference = a.real(i) == b.real(i) ? 0 : std::abs(a.real(i) - b.real(i));
    largest = std::isnan(a.real(i)) && std::isnan(b.real(i)) ? largest
              : std::isnan(difference)                       ? INFINITY
                                                             : std::max(largest, difference);
  }
  return largest;
}

template <class Body>
Status status_of(Body body) {
  try {
    body();
  } catch (const Error& error) {
    return error.status();
  }
  return Status::done;
}

}  // namespace ingot::test
