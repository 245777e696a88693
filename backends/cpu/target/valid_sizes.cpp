#include "backends/cpu/target/valid_sizes.h"

#include <algorithm>
#include <set>

#include "core/ir/symbols.h"

namespace ingot::cpu {
namespace {

using compiler::SizeChoice;

constexpr int64_t kPassed = INT64_MAX;

/// What to make of a branch that data decides.
enum class Path { both, second, first };

/// Follows the sizes through a plan. Those that data decides are unknown, and pass every guard.
class DryRun {
 public:
  DryRun(const Plan& plan, Path path)
      : plan_(plan), path_(path), sizes_(plan.sizes.size()), is_known_(plan.sizes.size()) {}

  /// The index of the first guard that fails, or kPassed. Each loop is walked once.
  int64_t first_failure(const SizeChoice& inputs) {
    for (const SymbolInfo& symbol : plan_.symbols) {
      const auto found = inputs.find(symbol.name);
      sizes_[symbol.slot] = found != inputs.end() ? found->second : symbol.min;
      is_known_[symbol.slot] = 1;
    }
    computed_ = 0;
    std::set<int64_t> ignored_jumps;
    for (int64_t index = 0; index < std::ssize(plan_.instructions); ++index) {
      const Instruction& each = plan_.instructions[index];
      if (each.action == Action::guard && value_of(each.params[0]).value_or(0) < 0) return index;
      if (each.action == Action::measure || each.action == Action::assign) assign(each);
      if (each.action != Action::jump_unless || each.target <= index || ignored_jumps.contains(index)) continue;
      const std::optional<int64_t> condition = value_of(each.params[0]);
      if (!condition && path_ == Path::both) ignored_jumps.insert(each.target - 1);
      if (condition ? *condition <= 0 : path_ == Path::second) index = each.target - 1;
    }
    return kPassed;
  }

 private:
  std::optional<int64_t> value_of(Slot slot) {
    for (; computed_ <= slot; ++computed_) {
      const Size& size = plan_.sizes[computed_];
      if (size.kind == Size::Kind::symbol) continue;
      sizes_[computed_] = evaluate(size, sizes_.data());
      is_known_[computed_] = size.kind == Size::Kind::constant ? 1 : is_known_[size.left] & is_known_[size.right];
    }
    return is_known_[slot] != 0 ? std::optional(sizes_[slot]) : std::nullopt;
  }

  void assign(const Instruction& each) {
    std::vector<std::optional<int64_t>> values(each.symbols.size());
    for (size_t i = 0; each.action == Action::assign && i < values.size(); ++i) values[i] = value_of(each.params[i]);
    for (size_t i = 0; i < values.size(); ++i) {
      const Slot slot = plan_.symbols[each.symbols[i]].slot;
      sizes_[slot] = values[i].value_or(0);
      is_known_[slot] = values[i] ? 1 : 0;
      computed_ = std::min(computed_, slot);
    }
  }

  const Plan& plan_;
  Path path_;
  Ints sizes_;
  std::vector<uint8_t> is_known_;
  /// The slots before this one are up to date.
  Slot computed_ = 0;
};

/// Larger sizes first, because a size of 1 passes many guards only by broadcasting; and powers of two before others.
Ints candidates_near(int64_t wish, const Plan& plan) {
  constexpr int64_t kEveryUpTo = 1024, kLargest = 1 << 20;
  std::set<int64_t> values;
  for (int64_t value = 1; value <= kEveryUpTo; ++value) values.insert(value);
  for (const Size& size : plan.sizes) {
    if (size.kind != Size::Kind::constant || size.left < -kLargest || size.left > kLargest) continue;
    for (const int64_t factor : {1, 2, 3, 4, 8, 16})
      values.insert({std::abs(size.left) * factor, (std::abs(size.left) + 1) * factor});
  }
  Ints ordered(values.upper_bound(wish), values.upper_bound(kLargest));
  std::stable_partition(ordered.begin(), ordered.end(),
                        [&](int64_t value) { return value == 2 * wish || value == 4 * wish; });
  ordered.insert(ordered.end(), std::make_reverse_iterator(values.lower_bound(wish)), values.rend());
  return ordered;
}

/// The sets of symbols that may change together: those of each name, then each alias alone. Batches come last.
std::vector<std::vector<const SymbolInfo*>> free_symbols(const Plan& plan, const SizeChoice& wished,
                                                         const SizeChoice& fixed) {
  std::map<std::string, std::vector<const SymbolInfo*>> by_name;
  for (const SymbolInfo& symbol : plan.symbols) {
    if (wished.contains(symbol.name) && !fixed.contains(symbol.name))
      by_name[declared_name(symbol.name)].push_back(&symbol);
  }
  std::vector<std::vector<const SymbolInfo*>> sets;
  for (const auto& [name, symbols] : by_name) sets.push_back(symbols);
  std::stable_partition(sets.begin(), sets.end(),
                        [&](const auto& symbols) { return wished.at(symbols[0]->name) != 1; });
  for (const auto& [name, symbols] : by_name) {
    for (size_t i = 1; i < symbols.size(); ++i) sets.push_back({symbols[i]});
  }
  return sets;
}

/// Changes one set of symbols at a time, as long as that gets further through the plan.
std::optional<SizeChoice> search(const Plan& plan, Path path, SizeChoice sizes, const SizeChoice& fixed) {
  DryRun run(plan, path);
  const auto sets = free_symbols(plan, sizes, fixed);
  int64_t reached = run.first_failure(sizes);
  const auto improve = [&](const std::vector<const SymbolInfo*>& symbols) {
    SizeChoice changed = sizes;
    for (const int64_t value : candidates_near(sizes.at(symbols[0]->name), plan)) {
      for (const SymbolInfo* symbol : symbols) changed[symbol->name] = std::clamp(value, symbol->min, symbol->max);
      if (const int64_t further = run.first_failure(changed); further > reached) {
        reached = further;
        sizes = changed;
        return true;
      }
    }
    return false;
  };
  while (reached != kPassed) {
    if (std::ranges::none_of(sets, improve)) return std::nullopt;
  }
  return sizes;
}

}  // namespace

std::vector<SizeChoice> find_valid_sizes(const Plan& plan, const SizeChoice& wished, const SizeChoice& fixed) {
  std::vector<SizeChoice> choices;
  for (const Path path : {Path::both, Path::second, Path::first}) {
    const std::optional<SizeChoice> found = search(plan, path, wished, fixed);
    if (found && std::ranges::count(choices, *found) == 0) choices.push_back(*found);
  }
  if (choices.empty()) choices.push_back(wished);
  return choices;
}

}  // namespace ingot::cpu
