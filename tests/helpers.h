#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <random>

#include "core/base/error.h"
#include "core/ops/ops.h"

namespace ingot::test {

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
