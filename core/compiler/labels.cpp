#include "core/compiler/labels.h"

#include "core/base/file.h"
#include "core/json/document.h"
#include "core/support/fail.h"
#include "core/support/numbers.h"
#include "core/support/text.h"

namespace ingot::compiler {
namespace {

using Labels = std::vector<std::string>;

constexpr size_t kLongestLabel = 1024;
constexpr std::string_view kReplacementCharacter = "\xEF\xBF\xBD";

Labels from_json(const json::Item& root) {
  const json::Item* nested = root.is(json::Item::Kind::object) ? root.find("id2label") : nullptr;
  const json::Item& table = nested != nullptr ? *nested : root;
  const bool is_list = table.is(json::Item::Kind::list);
  Labels labels(is_list ? table.children.size() : table.members().size());
  for (size_t i = 0; i < labels.size(); ++i) {
    const json::Item& entry = table.children[i];
    const size_t index = is_list ? i : parse_number<size_t>(entry.key).value_or(SIZE_MAX);
    if (index >= labels.size())
      entry.refuse(fmt::format("expected the number of a class, from 0 to {}, as the key", labels.size() - 1));
    // Keras lists a synset and then a name.
    labels[index] =
        (entry.is(json::Item::Kind::list) && !entry.children.empty() ? entry.children.back() : entry).text();
  }
  return labels;
}

Labels from_lines(const std::string& text, const std::string& path) {
  if (text.find('\0') != std::string::npos || json::quoted(text).find(kReplacementCharacter) != std::string::npos)
    invalid("{}: this file is not UTF-8; save it as UTF-8", path);
  Labels labels;
  for (const std::string& line : split(text, text.find('\n') != std::string::npos ? "\n" : "\r"))
    labels.emplace_back(trimmed(line));
  while (!labels.empty() && labels.back().empty()) labels.pop_back();
  return labels;
}

}  // namespace

Labels read_labels(const std::string& path) {
  const MappedFile file(path);
  Labels labels = lower_case(path).ends_with(".json")
                      ? from_json(json::parse(file.bytes(), path))
                      : from_lines(std::string(without_byte_order_mark(file.bytes())), path);
  if (labels.empty()) invalid("{}: it holds no labels", path);
  for (const std::string& label : labels) {
    if (label.size() > kLongestLabel)
      invalid("{}: a label has {} bytes, past the limit of {}", path, label.size(), kLongestLabel);
  }
  return labels;
}

}  // namespace ingot::compiler
