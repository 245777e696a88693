#include "core/workbench/ir_comparison.h"

#include <map>
#include <set>
#include <vector>

#include "core/support/hash.h"
#include "core/support/numbers.h"

namespace ingot::workbench {
namespace {

using Lines = std::vector<std::string>;

Lines lines_of(std::string_view text) {
  Lines lines = split(text, "\n");
  for (std::string& line : lines) line.erase(line.find_last_not_of(" \t") + 1);
  return lines;
}

/// Each line without its own numbers, and with each value that it reads as a hash of the line that makes it.
Lines without_numbers(const Lines& lines) {
  std::map<std::string, std::string> origins;
  Lines results;
  for (const std::string& line : lines) {
    std::string& result = results.emplace_back();
    Lines made;
    for (size_t at = 0; at < line.size();) {
      const size_t end = line[at] == '%' || line[at] == '#'
                             ? std::min(line.find_first_not_of("0123456789", at + 1), line.size())
                             : at + 1;
      const std::string word = line.substr(at, end - at);
      if (word[0] == '%' && line[end] == ':') {
        made.push_back(word);
      } else if (word[0] != '#' || line[end] != '"') {
        result += origins.contains(word) ? origins[word] : word;
      }
      at = end;
    }
    for (size_t i = 0; i < made.size(); ++i) origins[made[i]] = Hasher().add(result).add(std::to_string(i)).hex();
  }
  return results;
}

/// The index of the first of `these` that is neither blank nor among `those`, or their count.
size_t first_unmatched(const Lines& these, const Lines& those) {
  std::multiset<std::string> left(those.begin(), those.end());
  size_t index = 0;
  while (index < these.size() && (these[index].empty() || !left.extract(these[index]).empty())) ++index;
  return index;
}

}  // namespace

std::optional<IrDifference> first_difference(std::string_view expected, std::string_view found) {
  const Lines wanted = lines_of(expected);
  const Lines got = lines_of(found);
  const Lines wanted_keys = without_numbers(wanted);
  const Lines got_keys = without_numbers(got);
  const size_t missing = first_unmatched(wanted_keys, got_keys);
  const size_t added = first_unmatched(got_keys, wanted_keys);
  if (missing == wanted.size() && added == got.size()) return std::nullopt;
  const auto shown = [](const Lines& lines, size_t index) {
    return std::string(index < lines.size() ? trimmed(lines[index]) : "");
  };
  return IrDifference{(missing < wanted.size() ? missing : added) + 1, shown(wanted, missing), shown(got, added)};
}

}  // namespace ingot::workbench
