#include "frontends/onnx/ops/real_sizes.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/ir/symbols.h"

namespace ingot::onnx_import {
namespace {

constexpr int kMaxDepth = 12;
constexpr int64_t kMaxDenominator = 1 << 10;
/// f32 holds every integer up to here.
constexpr int64_t kMaxNumerator = 1 << 24;

struct Fraction {
  Dim top;
  int64_t bottom = 1;

  /// A quotient such as n / 3 is inexact in floats. Its floor is still right, but further arithmetic on it may not be.
  [[nodiscard]] bool is_exact() const { return std::has_single_bit(static_cast<uint64_t>(bottom)); }
  [[nodiscard]] Dim truncated() const { return floor_div(max(top, 0), bottom) - floor_div(max(-top, 0), bottom); }
};
using Fractions = std::vector<Fraction>;

std::optional<Fraction> combine(Val x, const Fraction& a, const Fraction& b) {
  if (x.is(op::floor)) return {{floor_div(a.top, a.bottom)}};
  if (x.is(op::ceil)) return {{ceil_div(a.top, a.bottom)}};
  if (x.is(op::cast)) return a;
  if (!a.is_exact() || !b.is_exact()) return std::nullopt;
  if (x.is(op::neg)) return {{-a.top, a.bottom}};
  if (x.is(op::add)) return {{a.top * b.bottom + b.top * a.bottom, a.bottom * b.bottom}};
  if (x.is(op::sub)) return {{a.top * b.bottom - b.top * a.bottom, a.bottom * b.bottom}};
  if (x.is(op::mul)) return {{a.top * b.top, a.bottom * b.bottom}};
  if (x.is(op::div) && b.top.is_static() && b.top.constant() > 0)
    return {{a.top * b.bottom, a.bottom * b.top.constant()}};
  return std::nullopt;
}

std::optional<Fractions> constant_fractions(const Tensor& tensor) {
  Fractions result;
  for (double value : tensor.reals()) {
    int64_t bottom = 1;
    for (; value != std::floor(value) && bottom < kMaxDenominator; bottom *= 2) value *= 2;
    if (value != std::floor(value) || std::fabs(value) > kMaxNumerator) return std::nullopt;
    result.push_back({static_cast<int64_t>(value), bottom});
  }
  return result;
}

/// `to_check` gets the unbounded numerators, which must stay small for the result to hold.
std::optional<Fractions> fractions_of(Val x, int depth, Shape& to_check) {
  if (depth == 0 || x.rank() > 1 || x.value()->producer == nullptr || x.count().bounds().max > kMaxRank)
    return std::nullopt;
  Fractions result;
  if (!is_float(x.dtype())) {
    const std::optional<Shape> elements = x.known_elements();
    if (!elements) return std::nullopt;
    for (const Dim& element : *elements) result.push_back({element});
    return result;
  }
  if (size_of(x.dtype()) < 4 || !x.count().is_static()) return std::nullopt;
  if (x.is(op::constant)) return constant_fractions(x.binding()->load());
  std::vector<Fractions> operands;
  for (const Val operand : x.operands()) {
    const std::optional<Fractions> known = fractions_of(operand, depth - 1, to_check);
    if (!known) return std::nullopt;
    operands.push_back(*known);
    result.insert(result.end(), known->begin(), known->end());
  }
  if (x.is(op::reshape) || x.is(op::concat)) return result;
  if (x.node().op->kind != OpKind::elementwise) return std::nullopt;
  result.clear();
  for (int64_t i = 0; i < x.count().value(); ++i) {
    const std::optional<Fraction> next =
        combine(x, operands.front()[i % operands.front().size()], operands.back()[i % operands.back().size()]);
    if (!next || next->bottom > kMaxNumerator) return std::nullopt;
    if (const Dim magnitude = abs(next->top); magnitude.bounds().max > kMaxNumerator) {
      if (!is_usually_within(magnitude, {0, kMaxNumerator})) return std::nullopt;
      to_check.push_back(magnitude);
    }
    result.push_back(*next);
  }
  return result;
}

std::optional<Shape> sizes_of(Val x, bool must_be_whole) {
  Shape to_check;
  const std::optional<Fractions> fractions = fractions_of(x, kMaxDepth, to_check);
  if (!fractions) return std::nullopt;
  Shape sizes;
  for (const Fraction& fraction : *fractions) {
    sizes.push_back(fraction.bottom == 1 ? fraction.top : fraction.truncated());
    if (must_be_whole && sizes.back() * fraction.bottom != fraction.top) return std::nullopt;
  }
  for (const Dim& magnitude : to_check)
    x.builder().require_at_most(magnitude, kMaxNumerator,
                                "the model computes a size in floats, which must hold it exactly");
  return sizes;
}

}  // namespace

std::optional<Shape> truncated_sizes(Val x) { return sizes_of(x, false); }
std::optional<Shape> whole_sizes(Val x) { return sizes_of(x, true); }

}  // namespace ingot::onnx_import
