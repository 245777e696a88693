#include "core/quant/options.h"

#include <fnmatch.h>

#include <algorithm>

#include "core/support/fail.h"
#include "core/support/text.h"

namespace ingot::quant {
namespace {

bool matches(const Override& rule, const Sources& names) {
  return std::ranges::any_of(names, [&](const std::string& name) {
    return name == rule.pattern || fnmatch(rule.pattern.c_str(), name.c_str(), 0) == 0;
  });
}

}  // namespace

std::vector<std::string> Override::texts() const {
  std::vector<std::string> choices;
  if (method) choices.emplace_back(name_of(*method));
  if (range) choices.push_back(fmt::format("{}..{}", range->low, range->high));
  if (weight_bits) choices.push_back(fmt::format("w{}", *weight_bits));
  if (precise) choices.emplace_back("precise");
  if (widens_result) choices.emplace_back(widens_operands ? "int16" : "a16");
  if (is_on_host) choices.emplace_back("host");
  for (std::string& choice : choices) choice.insert(0, pattern + "=");
  return choices;
}

Override Options::override_for(const Sources& names) const {
  Override merged;
  for (const Override& rule : overrides) {
    if (!matches(rule, names)) continue;
    if (rule.method) merged.method = rule.method;
    if (rule.range) merged.range = rule.range;
    if (rule.weight_bits) merged.weight_bits = rule.weight_bits;
    for (bool Override::*flag :
         {&Override::precise, &Override::widens_result, &Override::widens_operands, &Override::is_on_host})
      merged.*flag = merged.*flag || rule.*flag;
  }
  return merged;
}

Override Options::override_for(const Node* node) const {
  return node != nullptr ? override_for(node->sources) : Override();
}

Override Options::override_for(const Module& module, const Value* value) const {
  return override_for(names_of(module, value));
}

void Options::check_overrides(const Module& module, const Sources& more) const {
  for (const Override& rule : overrides) {
    bool is_used = matches(rule, module.input_names) || matches(rule, more);
    for_each_node(*module.program, [&](const Node& node) { is_used = is_used || matches(rule, node.sources); });
    if (!is_used) invalid("--override: no node is named {}", display(rule.pattern));
  }
}

Sources names_of(const Module& module, const Value* value) {
  if (value->producer != nullptr) return value->producer->sources;
  for (size_t i = 0; i < module.input_names.size(); ++i) {
    if (&module.program->inputs[i] == value) return {module.input_names[i]};
  }
  return {};
}

}  // namespace ingot::quant
