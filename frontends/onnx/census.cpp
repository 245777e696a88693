#include "frontends/onnx/census.h"

#include "core/support/text.h"
#include "frontends/onnx/call.h"
#include "frontends/onnx/scope.h"

namespace ingot::onnx_import {
namespace {

struct Census {
  const ModelDef& model;
  std::set<const FunctionDef*> seen = {};
  MissingOperators missing = {};

  void visit(const GraphDef& graph, const std::vector<std::string>& outputs, const Opsets& opsets, int depth = 0) {
    check_nesting(depth);
    for (const NodeDef* node : needed_nodes(graph, outputs)) {
      for (const auto& [name, attribute] : node->attributes) {
        if (attribute.graph) visit(*attribute.graph, names_of(attribute.graph->outputs), opsets, depth + 1);
      }
      if (const FunctionDef* function = model.function_for(*node)) {
        if (seen.insert(function).second)
          visit(function->body, names_of(function->body.outputs), function->opsets, depth + 1);
      } else if (find_operator(node->domain, node->op_type) == nullptr) {
        missing[display(node->domain.empty() ? node->op_type : node->domain + "." + node->op_type)].push_back(node);
      } else if (const auto opset = opsets.find("");
                 node->domain.empty() && opset != opsets.end() && may_have_changed(node->op_type, opset->second)) {
        missing[fmt::format("{} of opset {} (export with opset {} or older)", node->op_type, opset->second,
                            kNewestOpset)]
            .push_back(node);
      }
    }
  }
};

}  // namespace

MissingOperators missing_operators(const ModelDef& model, const std::vector<std::string>& outputs) {
  Census census{model};
  census.visit(model.graph, outputs, model.opsets);
  return std::move(census.missing);
}

void refuse_missing(const MissingOperators& missing) {
  constexpr size_t kListedNodes = 8;
  std::string lines;
  for (const auto& [name, nodes] : missing) {
    Strings listed;
    for (size_t i = 0; i < std::min(nodes.size(), kListedNodes); ++i) listed.push_back(display(nodes[i]->name));
    lines += fmt::format("\n  {}: node{} {}{}", name, nodes.size() > 1 ? "s" : "", join(listed),
                         nodes.size() > kListedNodes ? fmt::format(" and {} more", nodes.size() - kListedNodes) : "");
  }
  if (!lines.empty()) unsupported("the model uses operators that are not supported:{}", lines);
}

}  // namespace ingot::onnx_import
