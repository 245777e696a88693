// A context-free grammar over bytes, and the places in it that a text has reached.
#pragma once

#include <bitset>
#include <cstdint>
#include <string_view>
#include <vector>

namespace ingot::text {

class Grammar {
 public:
  /// A rule, or a set of bytes.
  using Symbol = int32_t;
  using Sequence = std::vector<Symbol>;
  static constexpr int64_t kEndless = INT32_MAX;

  /// One of these bytes. As in a regular expression's class, "a-z" is a range.
  Symbol one_of(std::string_view bytes);
  Symbol literal(std::string_view text);
  /// Any one of the alternatives. More can be added, also ones that lead back to it.
  Symbol rule(const std::vector<Sequence>& alternatives = {});
  void add(Symbol rule, const Sequence& alternative);
  /// `most` may be kEndless.
  Symbol repeated(Symbol item, int64_t least, int64_t most);

  /// Must follow the last change. Drops the alternatives that never end.
  void finish();
  /// The fewest bytes that a symbol takes, or kEndless.
  [[nodiscard]] int64_t shortest(Symbol symbol) const { return entries_[symbol].shortest; }

 private:
  friend class Reading;

  struct Entry {
    std::bitset<256> bytes = {};
    std::vector<Sequence> alternatives = {};
    int64_t shortest = kEndless;
  };
  [[nodiscard]] int64_t shortest(const Sequence& sequence) const;

  std::vector<Entry> entries_;
};

/// All the ways in which a text can go on.
class Reading {
 public:
  /// The grammar must outlive this.
  Reading(const Grammar& grammar, Grammar::Symbol start);

  [[nodiscard]] Reading after(std::string_view bytes) const;
  /// The fewest bytes that complete the text: 0 if it is whole, and kEndless if it has left the grammar.
  [[nodiscard]] int64_t missing() const;
  [[nodiscard]] std::bitset<256> next_bytes() const;

 private:
  explicit Reading(const Grammar& grammar) : grammar_(&grammar) {}
  /// Adds the stack, with its rules expanded until a set of bytes is on top.
  void push(Grammar::Sequence stack, int depth = 0);

  const Grammar* grammar_;
  /// What must still come, from last to next.
  std::vector<Grammar::Sequence> stacks_;
};

}  // namespace ingot::text
