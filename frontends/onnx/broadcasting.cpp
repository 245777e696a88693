#include "frontends/onnx/broadcasting.h"

#include <algorithm>
#include <random>

#include "frontends/onnx/scope.h"

namespace ingot::onnx_import {
namespace {

using SymbolValues = std::map<std::string, int64_t>;

bool broadcasts_with(const Dim& size, const Dim& other, const SymbolValues& values) {
  const auto value_of = [&](const std::string& name) { return values.at(name); };
  try {
    return size.evaluate(value_of) == 1 && other.evaluate(value_of) != 1 && other.evaluate(value_of) >= 0;
  } catch (const Error&) {
    return false;  // an overflow
  }
}

/// Looks for values of the symbols that make `size` 1 and `other` not. To miss some is safe: a guard then refuses them.
bool finds_broadcast(const Dim& size, const Dim& other) {
  constexpr int64_t kLargest = 1 << 20, kRandomTries = 200;
  const std::vector<const Atom*> own = size.symbols();
  const std::vector<const Atom*> others = other.symbols();
  SymbolValues values;
  const auto set = [&](const Atom* symbol, int64_t value) {
    values[symbol->name] = std::clamp(value, symbol->bounds.min, symbol->bounds.max);
  };
  for (int64_t value = 0; value < kLargest; value += 1 + value / 16) {
    for (const int64_t rest : {int64_t{2}, kLargest}) {
      for (const Atom* symbol : others) set(symbol, rest);
      for (const Atom* symbol : own) set(symbol, value);
      if (broadcasts_with(size, other, values)) return true;
    }
  }
  std::minstd_rand random;  // NOLINT(cert-msc32-c,cert-msc51-cpp): compiles must repeat
  for (int64_t attempt = 0; attempt < kRandomTries; ++attempt) {
    for (const Atom* symbol : others) set(symbol, static_cast<int64_t>(random() % 64));
    for (const Atom* symbol : own) set(symbol, static_cast<int64_t>(random() % (2 + attempt % 8)));
    if (broadcasts_with(size, other, values)) return true;
  }
  return false;
}

/// Whether `size` may be 1 where `other` is not. Most pairs cannot, such as n and min(n, 512), and so cost nothing.
bool may_broadcast(ModelState& state, const Dim& size, const Dim& other) {
  if (!state.broadcasts_at_run_time || size.bounds().min > 1 || size.bounds().max < 1) return false;
  const auto [known, is_new] = state.broadcast_pairs.try_emplace({size.hash(), other.hash()});
  if (is_new) known->second = finds_broadcast(size, other);
  return known->second;
}

void add_broadcast_symbols(const Dim& dim, std::set<std::string>& names) {
  for (const Term& term : dim.terms()) {
    for (const auto& factor : term.factors) {
      if (factor->kind != Atom::Kind::broadcast) continue;
      for (const Atom* symbol : Dim({{1, {factor}}}, 0).symbols()) names.insert(symbol->name);
    }
  }
}

}  // namespace

std::optional<Dim> joint_size(Call& call, const Dim& a, const Dim& b) {
  if (a == b || a == 1 || b == 1) return a == 1 ? b : a;
  const Dim both = broadcast_size(a, b);
  if (!both.is_static() && (both == a || both == b)) return both;
  const bool a_yields = may_broadcast(call.state(), a, b);
  const bool b_yields = may_broadcast(call.state(), b, a);
  if (!a_yields && !b_yields) return std::nullopt;
  return !a_yields ? a : !b_yields ? b : both;
}

Vals broadcast_together(Call& call, Vals operands, int64_t own_axes) {
  const int64_t rank = std::ranges::max(operands, {}, &Val::rank).rank();
  for (int64_t axis = -rank; axis < -own_axes; ++axis) {
    const auto takes_part = [&](Val each) { return -axis <= each.rank() && each.dim(axis) != 1; };
    Dim joint = 1;
    bool is_open = false;
    for (const Val each : operands) {
      if (!takes_part(each)) continue;
      const std::optional<Dim> next = joint_size(call, joint, each.dim(axis));
      is_open |= next && joint != 1 && joint != each.dim(axis);
      joint = next.value_or(joint);
    }
    if (!is_open) continue;
    for (Val& each : operands) {
      if (!takes_part(each)) continue;
      Shape shape = each.shape();
      shape.end()[axis] = joint;
      each = broadcast(each, shape);
    }
  }
  return operands;
}

Val broadcast_onto(Call& call, Val x, const Shape& shape) {
  Shape own = x.shape();
  for (int64_t axis = -std::min(x.rank(), std::ssize(shape)); axis < 0; ++axis) {
    Dim& size = own.end()[axis];
    if (size != 1 && size != shape.end()[axis] && may_broadcast(call.state(), size, shape.end()[axis]))
      size = shape.end()[axis];
  }
  return broadcast(x, own);
}

Dim remaining_size(const Dim& count, const Dim& divisor) {
  Dim quotient = floor_div(count, divisor);
  std::set<std::string> joined;
  for (const Dim& each : {count, divisor}) add_broadcast_symbols(each, joined);
  if (quotient.is_static() || joined.empty()) return quotient;
  const Dim if_equal = substituted(quotient, [&](const Atom& symbol) {
    return joined.contains(symbol.name) ? Dim::symbol(*joined.begin(), kAnySize)
                                        : Dim::symbol(symbol.name, symbol.bounds);
  });
  return if_equal.is_static() ? if_equal : quotient;
}

}  // namespace ingot::onnx_import
