#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace ingot {

/// Inclusive bounds. The ends of int64 stand for "unbounded".
struct Interval {
  int64_t min = 0;
  int64_t max = 0;
  bool operator==(const Interval&) const = default;
};

struct Atom;
struct Term;

/// An integer expression over named, bounded symbols, kept as a canonical sum of products.
/// `==` therefore means "provably equal", and `!=` only "not provably equal".
class Dim {
 public:
  Dim(int64_t value = 0) : constant_(value) {}  // NOLINT(google-explicit-constructor): integers are dimensions
  /// Symbols are identified by name, so a module must not use one name with two bounds.
  static Dim symbol(std::string name, Interval bounds);

  [[nodiscard]] bool is_static() const { return sum_ == nullptr; }
  /// The value of a static dimension. For a symbolic one, throws an error that names the flag to fix it with.
  [[nodiscard]] int64_t value() const;
  [[nodiscard]] Interval bounds() const;
  /// The name, if this is a bare symbol.
  [[nodiscard]] const std::string* symbol_name() const;
  [[nodiscard]] int64_t evaluate(const std::function<int64_t(const std::string&)>& symbol_value) const;
  [[nodiscard]] uint64_t hash() const;
  /// For messages. Long subexpressions are abbreviated.
  [[nodiscard]] std::string text() const;
  /// Unabbreviated, with each symbol as `spell` writes it.
  [[nodiscard]] std::string text(const std::function<std::string(const Atom&)>& spell) const;
  /// The symbols that it depends on, without duplicates.
  [[nodiscard]] std::vector<const Atom*> symbols() const;

  [[nodiscard]] int64_t constant() const { return constant_; }
  [[nodiscard]] const std::vector<Term>& terms() const;

  friend bool operator==(const Dim& a, const Dim& b);
  friend Dim operator+(const Dim& a, const Dim& b);
  friend Dim operator*(const Dim& a, const Dim& b);
  friend Dim operator-(const Dim& a) { return a * -1; }
  friend Dim operator-(const Dim& a, const Dim& b) { return a + -b; }
  Dim& operator+=(const Dim& other) { return *this = *this + other; }
  Dim& operator*=(const Dim& other) { return *this = *this * other; }

  Dim(std::vector<Term> terms, int64_t constant);

 private:
  struct Sum;
  int64_t constant_;
  std::shared_ptr<const Sum> sum_;
};

/// A factor of a term: a symbol, or an operation that a polynomial cannot express.
struct Atom {
  enum class Kind { symbol, floor_div, min, max, broadcast };
  Kind kind;
  std::string name;  // of a symbol
  Dim left, right;   // of the other kinds
  Interval bounds;
  uint64_t hash;
  /// The length of its text. Atoms share subexpressions, so this can grow exponentially with `depth`.
  double length = 1;
  int depth = 0;
};

struct Term {
  int64_t coefficient;
  std::vector<std::shared_ptr<const Atom>> factors;
};

/// Rounds toward minus infinity. At run time, a division by zero gives zero.
Dim floor_div(const Dim& a, const Dim& b);
Dim ceil_div(const Dim& a, const Dim& b);
Dim round_up(const Dim& a, int64_t multiple);
Dim min(const Dim& a, const Dim& b);
Dim max(const Dim& a, const Dim& b);
Dim abs(const Dim& a);
/// The size that two sizes broadcast to: `b` where `a` is 1, else `a`. A guard must see to it that they can.
Dim broadcast_size(const Dim& a, const Dim& b);
/// The sizes that broadcast_size() has joined into `dim`; else `dim` alone.
std::vector<Dim> broadcast_members(const Dim& dim);
/// 1 where a < b, else 0.
Dim is_less(const Dim& a, const Dim& b);
bool provably_at_most(const Dim& a, const Dim& b);

using Shape = std::vector<Dim>;

Dim product(const Shape& shape, size_t begin = 0, size_t end = SIZE_MAX);
bool is_static(const Shape& shape);
Shape to_shape(const std::vector<int64_t>& sizes);
std::vector<int64_t> to_ints(const Shape& shape);
/// "[batch, 3, 2*n + 1]"
std::string to_text(const Shape& shape);

struct DimHash {
  size_t operator()(const Dim& dim) const { return dim.hash(); }
};

}  // namespace ingot
