#include "core/ir/dim.h"

#include <algorithm>
#include <numeric>
#include <unordered_map>
#include <unordered_set>

#include "core/ir/dim_bounds.h"
#include "core/support/fail.h"
#include "core/support/text.h"

namespace ingot {

struct Dim::Sum {
  std::vector<Term> terms;
  Interval bounds;
  uint64_t hash;
};

namespace {

using AtomPtr = std::shared_ptr<const Atom>;
using Wide = __int128_t;

constexpr size_t kMaxTerms = 4096;
constexpr int kMaxDepth = 1024;
constexpr int kProofDepth = 3;
/// Limits on Atom::length: above the first, messages abbreviate a size; above the second, it cannot be written out.
constexpr double kLongestShown = 1e4, kLongestWritten = 1e6;

[[noreturn]] void too_intricate() {
  refuse_sizes(Status::unsupported, "a size is too intricate to keep symbolic; fix dimensions with --dim NAME=N");
}

template <class Visit>
void for_each_factor(const Dim& dim, Visit visit) {
  for (const Term& term : dim.terms()) {
    for (const AtomPtr& factor : term.factors) visit(*factor);
  }
}

uint64_t mix(uint64_t seed, uint64_t value) {
  seed = (seed ^ value ^ (value >> 31)) * 0x9E3779B97F4A7C15ULL + 0x632BE59BD9B4E019ULL;
  return seed ^ (seed >> 29);
}

int64_t checked(Wide value) {
  if (value < INT64_MIN || value > INT64_MAX) invalid("a size overflows 64 bits");
  return static_cast<int64_t>(value);
}

int64_t saturated(Wide value) { return static_cast<int64_t>(std::clamp<Wide>(value, INT64_MIN, INT64_MAX)); }

int64_t floor_quotient(int64_t a, int64_t b) {
  if (b == 0) return 0;
  const Wide quotient = Wide{a} / b;
  return saturated(quotient * b != a && (a < 0) != (b < 0) ? quotient - 1 : quotient);
}

bool atom_before(const AtomPtr& a, const AtomPtr& b) { return a->hash < b->hash; }

/// Higher degree first: a monomial order, which long division needs.
bool term_before(const Term& a, const Term& b) {
  if (a.factors.size() != b.factors.size()) return a.factors.size() > b.factors.size();
  return std::ranges::lexicographical_compare(a.factors, b.factors, atom_before);
}

Dim make_atom(Atom::Kind kind, const Dim& left, const Dim& right, Interval bounds) {
  if (bounds.min == bounds.max) return bounds.min;
  const uint64_t hash = mix(mix(static_cast<uint64_t>(kind), left.hash()), right.hash());
  const auto atom = std::make_shared<Atom>(Atom{kind, "", left, right, bounds, hash});
  for (const Dim& side : {left, right}) {
    for_each_factor(side, [&](const Atom& part) {
      atom->length += part.length;
      atom->depth = std::max(atom->depth, part.depth + 1);
    });
  }
  if (atom->depth > kMaxDepth) too_intricate();
  return {{{1, {atom}}}, 0};
}

/// The atom, if the expression is that atom plus a constant.
const Atom* lone_atom(const Dim& dim) {
  if (dim.terms().size() != 1) return nullptr;
  const Term& term = dim.terms()[0];
  return term.coefficient == 1 && term.factors.size() == 1 ? term.factors[0].get() : nullptr;
}

std::optional<Dim> exact_quotient(Dim rest, const Dim& divisor) {
  const Term& lead = divisor.terms()[0];
  Dim quotient;
  while (!rest.is_static()) {
    const Term& top = rest.terms()[0];
    if (top.coefficient % lead.coefficient != 0 || !std::ranges::includes(top.factors, lead.factors, atom_before)) {
      return std::nullopt;
    }
    Term step{top.coefficient / lead.coefficient, {}};
    std::ranges::set_difference(top.factors, lead.factors, std::back_inserter(step.factors), atom_before);
    const Dim part({step}, 0);
    quotient += part;
    rest = rest - part * divisor;
  }
  return rest == 0 ? std::optional(quotient) : std::nullopt;
}

Dim floor_div_by_positive(const Dim& a, int64_t divisor) {
  std::vector<Term> whole;
  std::vector<Term> rest;
  int64_t common = divisor;
  for (const Term& term : a.terms()) {
    if (term.coefficient % divisor == 0) {
      whole.push_back({term.coefficient / divisor, term.factors});
    } else {
      rest.push_back(term);
      common = std::gcd(common, term.coefficient);
    }
  }
  const int64_t carried = floor_quotient(a.constant(), divisor);
  Dim quotient(whole, carried);
  if (rest.empty()) return quotient;
  for (Term& term : rest) term.coefficient /= common;
  const Dim remainder(rest, checked(a.constant() - Wide{carried} * divisor) / common);
  divisor /= common;
  if (const Atom* inner = lone_atom(remainder);
      inner != nullptr && inner->kind == Atom::Kind::floor_div && inner->right.is_static()) {
    return quotient + floor_div(inner->left + inner->right * remainder.constant(), inner->right * divisor);
  }
  return quotient +
         make_atom(Atom::Kind::floor_div, remainder, divisor, quotient_bounds(remainder.bounds(), {divisor, divisor}));
}

/// If interval bounds cannot decide, tries each operand of a min or max as a separate case.
bool provably_non_negative(const Dim& dim, int depth) {
  if (dim.bounds().min >= 0) return true;
  if (dim.bounds().max < 0 || depth == 0) return false;
  return std::ranges::any_of(dim.terms(), [&](const Term& term) {
    const Atom& atom = *term.factors[0];
    if (term.factors.size() != 1 || (atom.kind != Atom::Kind::min && atom.kind != Atom::Kind::max)) return false;
    const Dim others = dim - Dim({term}, 0);
    const auto holds = [&](const Dim& side) {
      return provably_non_negative(others + side * term.coefficient, depth - 1);
    };
    const bool either_side_is_enough = (atom.kind == Atom::Kind::max) == (term.coefficient > 0);
    return either_side_is_enough ? holds(atom.left) || holds(atom.right) : holds(atom.left) && holds(atom.right);
  });
}

Dim extreme(Atom::Kind kind, const Dim& a, const Dim& b) {
  const bool lower = kind == Atom::Kind::min;
  if (provably_at_most(a, b)) return lower ? a : b;
  if (provably_at_most(b, a)) return lower ? b : a;
  const auto pick = [&](int64_t x, int64_t y) { return lower ? std::min(x, y) : std::max(x, y); };
  const Interval bounds{pick(a.bounds().min, b.bounds().min), pick(a.bounds().max, b.bounds().max)};
  return a.hash() < b.hash() ? make_atom(kind, a, b, bounds) : make_atom(kind, b, a, bounds);
}

std::string sum_text(const Dim& dim, const std::function<std::string(const Atom&)>& atom_text) {
  std::string text;
  const auto append = [&](int64_t coefficient, std::vector<std::string> factors) {
    text += text.empty() ? (coefficient < 0 ? "-" : "") : (coefficient < 0 ? " - " : " + ");
    const uint64_t magnitude = coefficient < 0 ? 0 - static_cast<uint64_t>(coefficient) : coefficient;
    if (magnitude != 1 || factors.empty()) factors.insert(factors.begin(), std::to_string(magnitude));
    text += join(factors, "*");
  };
  for (const Term& term : dim.terms()) {
    std::vector<std::string> factors;
    for (const AtomPtr& factor : term.factors) factors.push_back(atom_text(*factor));
    append(term.coefficient, factors);
  }
  if (dim.constant() != 0 || text.empty()) append(dim.constant(), {});
  return text;
}

const char* function_of(const Atom& atom) {
  constexpr const char* kNames[] = {"", "floordiv", "min", "max", "broadcast"};
  return kNames[static_cast<int>(atom.kind)];
}

/// Caches the value of each atom, since atoms share subexpressions.
struct Evaluator {
  const std::function<int64_t(const std::string&)>& symbol_value;
  std::unordered_map<uint64_t, int64_t> known = {};

  int64_t operator()(const Dim& dim) {
    Wide total = dim.constant();
    for (const Term& term : dim.terms()) {
      int64_t value = term.coefficient;
      for (const AtomPtr& factor : term.factors) value = checked(Wide{value} * (*this)(*factor));
      total += value;
    }
    return checked(total);
  }

  int64_t operator()(const Atom& atom) {
    if (atom.kind == Atom::Kind::symbol) return symbol_value(atom.name);
    if (const auto found = known.find(atom.hash); found != known.end()) return found->second;
    const int64_t left = (*this)(atom.left);
    const int64_t right = (*this)(atom.right);
    return known[atom.hash] = atom.kind == Atom::Kind::floor_div ? floor_quotient(left, right)
                              : atom.kind == Atom::Kind::min     ? std::min(left, right)
                              : atom.kind == Atom::Kind::max     ? std::max(left, right)
                              : left == 1                        ? right
                                                                 : left;
  }
};

}  // namespace

Interval operator+(Interval a, Interval b) {
  return {a.min == INT64_MIN || b.min == INT64_MIN ? INT64_MIN : saturated(Wide{a.min} + b.min),
          a.max == INT64_MAX || b.max == INT64_MAX ? INT64_MAX : saturated(Wide{a.max} + b.max)};
}

Interval operator*(Interval a, Interval b) {
  const auto [low, high] =
      std::minmax({Wide{a.min} * b.min, Wide{a.min} * b.max, Wide{a.max} * b.min, Wide{a.max} * b.max});
  return {low <= -INT64_MAX ? INT64_MIN : saturated(low), saturated(high)};
}

Interval quotient_bounds(Interval a, Interval b) {
  if (b.min < 0) return a * Interval{-1, 1};
  const int64_t least = std::max<int64_t>(b.min, 1);
  const auto corners = {floor_quotient(a.min, least), floor_quotient(a.max, least), floor_quotient(a.min, b.max),
                        floor_quotient(a.max, b.max)};
  const int64_t low = a.min == INT64_MIN ? INT64_MIN : std::min(corners);
  const int64_t high = a.max == INT64_MAX ? INT64_MAX : std::max(corners);
  return b.min == 0 ? Interval{std::min<int64_t>(low, 0), std::max<int64_t>(high, 0)} : Interval{low, high};
}

Dim::Dim(std::vector<Term> terms, int64_t constant) : constant_(constant) {
  if (terms.size() > kMaxTerms) too_intricate();
  std::ranges::sort(terms, term_before);
  Sum sum{{}, {0, 0}, 0};
  for (Term& term : terms) {
    if (term.factors.empty()) {
      constant_ = checked(Wide{constant_} + term.coefficient);
    } else if (!sum.terms.empty() && !term_before(sum.terms.back(), term)) {
      sum.terms.back().coefficient = checked(Wide{sum.terms.back().coefficient} + term.coefficient);
    } else {
      sum.terms.push_back(std::move(term));
    }
  }
  std::erase_if(sum.terms, [](const Term& term) { return term.coefficient == 0; });
  for (const Term& term : sum.terms) {
    Interval bounds{term.coefficient, term.coefficient};
    sum.hash = mix(sum.hash, term.coefficient);
    for (const AtomPtr& factor : term.factors) {
      bounds = bounds * factor->bounds;
      sum.hash = mix(sum.hash, factor->hash);
    }
    sum.bounds = sum.bounds + bounds;
  }
  if (!sum.terms.empty()) sum_ = std::make_shared<Sum>(std::move(sum));
}

Dim Dim::symbol(std::string name, Interval bounds) {
  if (bounds.min == bounds.max) return bounds.min;
  uint64_t hash = 0;
  for (const unsigned char letter : name) hash = mix(hash, letter);
  return {{{1, {std::make_shared<Atom>(Atom{Atom::Kind::symbol, std::move(name), 0, 0, bounds, hash})}}}, 0};
}

int64_t Dim::value() const {
  if (!is_static())
    refuse_sizes(Status::unsupported, "the size {} must be known when compiling; fix it with --dim NAME=N", text());
  return constant_;
}

Interval Dim::bounds() const {
  const Interval constant{constant_, constant_};
  return sum_ ? sum_->bounds + constant : constant;
}

const std::string* Dim::symbol_name() const {
  const Atom* atom = lone_atom(*this);
  return atom != nullptr && constant_ == 0 && atom->kind == Atom::Kind::symbol ? &atom->name : nullptr;
}

const std::vector<Term>& Dim::terms() const {
  static const std::vector<Term> none;
  return sum_ ? sum_->terms : none;
}

uint64_t Dim::hash() const { return mix(sum_ ? sum_->hash : 0, constant_); }

int64_t Dim::evaluate(const std::function<int64_t(const std::string&)>& symbol_value) const {
  return Evaluator{symbol_value}(*this);
}

std::string Dim::text() const {
  return sum_text(*this, [](const Atom& atom) {
    if (atom.kind == Atom::Kind::symbol) return atom.name;
    if (atom.length > kLongestShown) return fmt::format("{}(#{:x})", function_of(atom), atom.hash);
    return fmt::format("{}({}, {})", function_of(atom), atom.left.text(), atom.right.text());
  });
}

std::string Dim::text(const std::function<std::string(const Atom&)>& spell) const {
  return sum_text(*this, [&](const Atom& atom) {
    if (atom.kind == Atom::Kind::symbol) return spell(atom);
    if (atom.length > kLongestWritten) too_intricate();
    return fmt::format("{}({}, {})", function_of(atom), atom.left.text(spell), atom.right.text(spell));
  });
}

std::vector<const Atom*> Dim::symbols() const {
  std::vector<const Atom*> found;
  std::unordered_set<uint64_t> seen;
  const std::function<void(const Atom&)> visit = [&](const Atom& atom) {
    if (!seen.insert(atom.hash).second) return;
    if (atom.kind == Atom::Kind::symbol) found.push_back(&atom);
    for_each_factor(atom.left, std::cref(visit));
    for_each_factor(atom.right, std::cref(visit));
  };
  for_each_factor(*this, std::cref(visit));
  return found;
}

bool operator==(const Dim& a, const Dim& b) {
  if (a.constant_ != b.constant_ || a.is_static() != b.is_static()) return false;
  return a.is_static() || a.sum_->hash == b.sum_->hash;
}

Dim operator+(const Dim& a, const Dim& b) {
  const int64_t constant = checked(Wide{a.constant_} + b.constant_);
  if (a.is_static() || b.is_static()) {
    Dim sum = a.is_static() ? b : a;
    sum.constant_ = constant;
    return sum;
  }
  std::vector<Term> terms = a.terms();
  terms.insert(terms.end(), b.terms().begin(), b.terms().end());
  return {std::move(terms), constant};
}

Dim operator*(const Dim& a, const Dim& b) {
  const int64_t constant = checked(Wide{a.constant_} * b.constant_);
  if (a.is_static() && b.is_static()) return constant;
  if (a == 1 || b == 1) return a == 1 ? b : a;
  if (a.terms().size() * b.terms().size() > kMaxTerms) too_intricate();
  std::vector<Term> terms;
  for (const Term& term : a.terms()) terms.push_back({checked(Wide{term.coefficient} * b.constant_), term.factors});
  for (const Term& right : b.terms()) {
    terms.push_back({checked(Wide{right.coefficient} * a.constant_), right.factors});
    for (const Term& left : a.terms()) {
      Term& term = terms.emplace_back(Term{checked(Wide{left.coefficient} * right.coefficient), {}});
      std::ranges::merge(left.factors, right.factors, std::back_inserter(term.factors), atom_before);
      if (term.factors.size() > kMaxDepth) too_intricate();
    }
  }
  return {std::move(terms), constant};
}

Dim floor_div(const Dim& a, const Dim& b) {
  if (b == 0) invalid("a size is divided by zero");
  if (b.is_static()) {
    if (a.is_static()) return floor_quotient(a.constant(), b.constant());
    return b.constant() > 0 ? floor_div_by_positive(a, b.constant()) : floor_div(-a, -b);
  }
  if (const std::optional<Dim> exact = exact_quotient(a, b)) return *exact;
  return make_atom(Atom::Kind::floor_div, a, b, quotient_bounds(a.bounds(), b.bounds()));
}

Dim ceil_div(const Dim& a, const Dim& b) { return b.bounds().min > 0 ? floor_div(a + b - 1, b) : -floor_div(-a, b); }
Dim round_up(const Dim& a, int64_t multiple) { return ceil_div(a, multiple) * multiple; }
Dim min(const Dim& a, const Dim& b) { return extreme(Atom::Kind::min, a, b); }
Dim max(const Dim& a, const Dim& b) { return extreme(Atom::Kind::max, a, b); }
Dim abs(const Dim& a) { return max(max(a, -a), 0); }

std::vector<Dim> broadcast_members(const Dim& dim) {
  const Atom* atom = lone_atom(dim);
  if (atom == nullptr || dim.constant() != 0 || atom->kind != Atom::Kind::broadcast) return {dim};
  Shape members = broadcast_members(atom->left);
  members.push_back(atom->right);
  return members;
}

/// Its members are kept sorted and distinct, so that a size does not grow by meeting the same ones again.
Dim broadcast_size(const Dim& a, const Dim& b) {
  if (a.is_static()) return a == 1 ? b : a;
  if (b.is_static()) return b == 1 ? a : b;
  Shape members = broadcast_members(a);
  std::ranges::copy(broadcast_members(b), std::back_inserter(members));
  std::ranges::sort(members, {}, &Dim::hash);
  members.erase(std::unique(members.begin(), members.end()), members.end());
  return std::accumulate(members.begin() + 1, members.end(), members[0], [](const Dim& joined, const Dim& next) {
    const Interval x = joined.bounds();
    const Interval y = next.bounds();
    return make_atom(Atom::Kind::broadcast, joined, next, {std::min(x.min, y.min), std::max(x.max, y.max)});
  });
}

Dim is_less(const Dim& a, const Dim& b) {
  if (provably_at_most(b, a)) return 0;
  return a.bounds().max < b.bounds().min ? 1 : min(max(b - a, 0), 1);
}

bool provably_at_most(const Dim& a, const Dim& b) {
  if (a.bounds().max <= b.bounds().min) return true;
  return a.bounds().min <= b.bounds().max && provably_non_negative(b - a, kProofDepth);
}

Dim product(const Shape& shape, size_t begin, size_t end) {
  Dim result = 1;
  for (size_t axis = begin; axis < std::min(end, shape.size()); ++axis) result *= shape[axis];
  return result;
}

bool is_static(const Shape& shape) { return std::ranges::all_of(shape, &Dim::is_static); }

Shape to_shape(const std::vector<int64_t>& sizes) { return {sizes.begin(), sizes.end()}; }

std::vector<int64_t> to_ints(const Shape& shape) {
  std::vector<int64_t> sizes;
  for (const Dim& dim : shape) sizes.push_back(dim.value());
  return sizes;
}

std::string to_text(const Shape& shape) {
  std::vector<std::string> parts;
  for (const Dim& dim : shape) parts.push_back(dim.text());
  return fmt::format("[{}]", join(parts));
}

}  // namespace ingot
