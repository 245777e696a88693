#include "core/ir/printer.h"

#include <fmt/core.h>

#include <set>
#include <unordered_map>

#include "core/ir/builtin_ops.h"
#include "core/support/text.h"

namespace ingot {
namespace {

struct AttributeText {
  std::string operator()(int64_t value) const { return std::to_string(value); }
  std::string operator()(double value) const { return fmt::format("{}", value); }
  std::string operator()(const std::string& value) const { return quote(value); }
  std::string operator()(DType value) const { return name_of(value); }
  std::string operator()(const Ints& value) const { return to_text(value); }
  std::string operator()(const Shape& value) const { return to_text(value); }
};

class Printer {
 public:
  Printer(const Module& module, Detail detail) : module_(module), detail_(detail) {}

  std::string run() {
    const Graph& program = *module_.program;
    std::set<std::string> declared;
    for (size_t i = 0; i < program.inputs.size(); ++i) {
      const Value& input = program.inputs[i];
      for (const Dim& dim : input.type.shape) {
        if (dim.is_static() || !declared.insert(dim.text()).second) continue;
        text_ += fmt::format("dim {} = {}..{}\n", dim.text(), dim.bounds().min, dim.bounds().max);
      }
      text_ += fmt::format("input {} {}: {}\n", quote(module_.input_names[i]), name(&input), input.type.text());
    }
    for (const auto& node : program.nodes) print_node(*node, "");
    for (size_t i = 0; i < program.outputs.size(); ++i) {
      text_ += fmt::format("output {} {}\n", quote(module_.output_names[i]), name(program.outputs[i]));
    }
    return std::move(text_);
  }

 private:
  std::string name(const Value* value) {
    return fmt::format("%{}", numbers_.emplace(value, numbers_.size()).first->second);
  }

  std::string names(const std::vector<const Value*>& values) {
    std::vector<std::string> parts;
    for (const Value* value : values) parts.push_back(name(value));
    return join(parts);
  }

  template <class Values>
  std::string declarations(const Values& values) {
    std::vector<std::string> parts;
    for (const Value& value : values) parts.push_back(name(&value) + ": " + value.type.text());
    return join(parts);
  }

  [[nodiscard]] std::string comment(const Node& node) const {
    if (detail_ == Detail::program || !node.regions.empty()) return "";
    if (node.is(op::constant)) {
      const bool scalar = product(node.type().shape) == 1;
      return scalar ? fmt::format("  # {:g}", module_.binding_of(node.output())->load().real(0)) : "";
    }
    std::vector<std::string> sources;
    for (const std::string& source : node.sources) sources.push_back(display(source));
    return sources.empty() ? "" : "  # " + join(sources);
  }

  void print_node(const Node& node, const std::string& indent) {
    text_ += indent + (node.outputs.empty() ? "" : declarations(node.outputs) + " = ");
    text_ += fmt::format("{}({})", node.op->name, names(node.inputs));
    for (const auto& [key, value] : node.attributes) {
      // The result's type already shows the shape and dtype. A guard's message names source nodes, which the program's
      // hash must not depend on.
      if (key == "shape" || key == "dtype" || (key == "message" && detail_ == Detail::program)) continue;
      text_ += fmt::format(" {}={}", key, print(value));
    }
    text_ += comment(node);
    for (const auto& region : node.regions) {
      text_ += region->inputs.empty() ? " {\n" : fmt::format(" {{ |{}|\n", declarations(region->inputs));
      for (const auto& inner : region->nodes) print_node(*inner, indent + "  ");
      text_ += fmt::format("{0}  yield {1}\n{0}}}", indent, names(region->outputs));
    }
    text_ += '\n';
  }

  const Module& module_;
  Detail detail_;
  std::unordered_map<const Value*, size_t> numbers_;
  std::string text_;
};

}  // namespace

std::string print(const Module& module, Detail detail) { return Printer(module, detail).run(); }

std::string print(const Attribute& attribute) { return std::visit(AttributeText(), attribute); }

}  // namespace ingot
