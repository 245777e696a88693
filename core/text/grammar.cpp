#include "core/text/grammar.h"

#include <algorithm>

#include "core/base/error.h"

namespace ingot::text {

Grammar::Symbol Grammar::one_of(std::string_view bytes) {
  const Symbol symbol = rule();
  for (size_t i = 0; i < bytes.size(); ++i) {
    const int first = static_cast<uint8_t>(bytes[i]);
    if (i + 2 < bytes.size() && bytes[i + 1] == '-') i += 2;
    for (int byte = first; byte <= static_cast<uint8_t>(bytes[i]); ++byte) entries_[symbol].bytes.set(byte);
  }
  entries_[symbol].shortest = 1;
  return symbol;
}

Grammar::Symbol Grammar::literal(std::string_view text) {
  Sequence bytes;
  for (const char& byte : text) bytes.push_back(one_of({&byte, 1}));
  return rule({bytes});
}

Grammar::Symbol Grammar::rule(const std::vector<Sequence>& alternatives) {
  constexpr size_t kMostSymbols = 1'000'000;
  if (entries_.size() == kMostSymbols) throw Error(Status::unsupported, "it needs over a million rules");
  entries_.push_back({.alternatives = alternatives});
  return static_cast<Symbol>(entries_.size() - 1);
}

void Grammar::add(Symbol rule, const Sequence& alternative) { entries_[rule].alternatives.push_back(alternative); }

Grammar::Symbol Grammar::repeated(Symbol item, int64_t least, int64_t most) {
  if (least > most) return rule();
  Symbol rest = rule({{}});
  if (most == kEndless) add(rest, {item, rest});
  for (int64_t count = least; most != kEndless && count < most; ++count) rest = rule({{}, {item, rest}});
  for (int64_t count = 0; count < least; ++count) rest = rule({{item, rest}});
  return rest;
}

int64_t Grammar::shortest(const Sequence& sequence) const {
  int64_t sum = 0;
  for (const Symbol symbol : sequence) sum = std::min(sum + shortest(symbol), kEndless);
  return sum;
}

void Grammar::finish() {
  for (bool has_changed = true; has_changed;) {
    has_changed = false;
    for (Entry& entry : entries_) {
      for (const Sequence& alternative : entry.alternatives) {
        has_changed |= shortest(alternative) < entry.shortest;
        entry.shortest = std::min(entry.shortest, shortest(alternative));
      }
    }
  }
  for (Entry& entry : entries_)
    std::erase_if(entry.alternatives, [&](const Sequence& each) { return shortest(each) == kEndless; });
}

Reading::Reading(const Grammar& grammar, Grammar::Symbol start) : grammar_(&grammar) { push({start}); }

void Reading::push(Grammar::Sequence stack, int depth) {
  constexpr int kMostDepth = 2000;
  constexpr size_t kMostStacks = 10'000;
  if (depth > kMostDepth || stacks_.size() > kMostStacks)
    throw Error(Status::unsupported, "the schema refers to itself without end, or has too many ways to read one text");
  if (stack.empty() || grammar_->entries_[stack.back()].bytes.any()) {
    if (std::ranges::count(stacks_, stack) == 0) stacks_.push_back(std::move(stack));
    return;
  }
  for (const Grammar::Sequence& alternative : grammar_->entries_[stack.back()].alternatives) {
    Grammar::Sequence expanded(stack.begin(), stack.end() - 1);
    expanded.insert(expanded.end(), alternative.rbegin(), alternative.rend());
    push(std::move(expanded), depth + 1);
  }
}

Reading Reading::after(std::string_view bytes) const {
  if (bytes.empty() || stacks_.empty()) return *this;
  Reading next(*grammar_);
  for (const Grammar::Sequence& stack : stacks_) {
    if (!stack.empty() && grammar_->entries_[stack.back()].bytes[static_cast<uint8_t>(bytes[0])])
      next.push({stack.begin(), stack.end() - 1});
  }
  return next.after(bytes.substr(1));
}

int64_t Reading::missing() const {
  int64_t fewest = Grammar::kEndless;
  for (const Grammar::Sequence& stack : stacks_) fewest = std::min(fewest, grammar_->shortest(stack));
  return fewest;
}

std::bitset<256> Reading::next_bytes() const {
  std::bitset<256> bytes;
  for (const Grammar::Sequence& stack : stacks_) {
    if (!stack.empty()) bytes |= grammar_->entries_[stack.back()].bytes;
  }
  return bytes;
}

}  // namespace ingot::text
