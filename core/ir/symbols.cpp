#include "core/ir/symbols.h"

#include <algorithm>
#include <unordered_map>

#include "core/base/error.h"

namespace ingot {
namespace {

/// Caches each atom's result, since atoms share subexpressions.
struct Substitution {
  const std::function<Dim(const Atom&)>& replacement;
  std::unordered_map<uint64_t, Dim> known = {};

  Dim operator()(const Dim& dim) {
    Dim sum = dim.constant();
    for (const Term& term : dim.terms()) {
      Dim part = term.coefficient;
      for (const auto& factor : term.factors) part *= (*this)(*factor);
      sum += part;
    }
    return sum;
  }

  Dim operator()(const Atom& atom) {
    if (atom.kind == Atom::Kind::symbol) return replacement(atom);
    if (const auto found = known.find(atom.hash); found != known.end()) return found->second;
    const Dim left = (*this)(atom.left);
    const Dim right = (*this)(atom.right);
    return known[atom.hash] = atom.kind == Atom::Kind::floor_div ? (right == 0 ? 0 : floor_div(left, right))
                              : atom.kind == Atom::Kind::min     ? min(left, right)
                              : atom.kind == Atom::Kind::max     ? max(left, right)
                                                                 : broadcast_size(left, right);
  }
};

}  // namespace

bool is_unbounded(const Dim& dim) {
  return !dim.is_static() &&
         std::ranges::any_of(dim.symbols(), [](const Atom* symbol) { return symbol->bounds.max >= kNoBound; });
}

bool is_unbounded(const Shape& shape) {
  return std::ranges::any_of(shape, [](const Dim& dim) { return is_unbounded(dim); });
}

int64_t inherited_bound(const Dim& dim) {
  return std::clamp<int64_t>(dim.bounds().max, is_unbounded(dim) ? kNoBound : 0, kMaxTensorElements);
}

bool is_usually_within(const Dim& dim, Interval range) {
  if (!is_unbounded(dim)) return false;
  const auto modest = [](const Atom& symbol) {
    constexpr int64_t kModest = 128;
    const auto [least, most] = symbol.bounds;
    return Dim::symbol(symbol.name,
                       most < kNoBound ? symbol.bounds : Interval{std::max(least, -kModest), std::max(least, kModest)});
  };
  const Interval bounds = substituted(dim, modest).bounds();
  return bounds.min >= range.min && bounds.max <= range.max;
}

Dim substituted(const Dim& dim, const std::function<Dim(const Atom&)>& replacement) {
  return Substitution{replacement}(dim);
}

std::string declared_name(const std::string& symbol) { return symbol.substr(0, symbol.find(kAliasMark)); }

bool is_alias(const Dim& dim) {
  return dim.symbol_name() != nullptr && dim.symbol_name()->find(kAliasMark) != std::string::npos;
}

AssumedSizes::AssumedSizes(const Graph& program, int64_t length) : length_(length) {
  for (const Value& input : program.inputs) {
    const std::string* name = input.type.rank() > 1 ? input.type.shape[0].symbol_name() : nullptr;
    if (name != nullptr) batches_.insert(declared_name(*name));
  }
}

int64_t AssumedSizes::of(const Atom& symbol) const {
  if (symbol.bounds.max < kNoBound) return symbol.bounds.max;
  return std::max(batches_.contains(declared_name(symbol.name)) ? 1 : length_, symbol.bounds.min);
}

int64_t AssumedSizes::of(const Dim& dim) const {
  if (!is_unbounded(dim)) return std::max<int64_t>(dim.bounds().max, 0);
  try {
    return std::max<int64_t>(substituted(dim, [&](const Atom& symbol) { return of(symbol); }).value(), 0);
  } catch (const Error&) {
    return INT64_MAX;
  }
}

}  // namespace ingot
