#include "backends/tosa/language.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/ops/language.h"
#include "core/passes/cloner.h"
#include "core/passes/passes.h"
#include "core/support/blocks.h"

namespace ingot::tosa {
namespace {

bool has_language_ops(const Module& module) {
  bool found = false;
  for_each_node(*module.program, [&](const Node& node) {
    found |= is_any(node,
                    {&op::block_matmul, &op::block_gather, &op::rope, &op::causal_attention, &op::history, &op::state});
  });
  return found;
}

/// The symbols that an input's shape or a node sets.
std::set<std::string> defined_symbols(const Graph& program) {
  std::set<std::string> names;
  const auto add = [&](const Shape& sizes) {
    for (const Dim& size : sizes) {
      for (const Atom* symbol : size.symbols()) names.insert(symbol->name);
    }
  };
  for (const Value& input : program.inputs) add(input.type.shape);
  for_each_node(program, [&](const Node& node) {
    if (node.is(op::measure) || node.is(op::if_) || node.is(op::loop)) add(node.dims("symbols"));
  });
  return names;
}

/// Replaces with 0 the symbols that only a caller sets (a decoder's `past` and `skip`). TOSA has no symbolic sizes.
Module without_caller_symbols(const Module& module) {
  const std::set<std::string> defined = defined_symbols(*module.program);
  const auto zero = [](const std::string&) { return 0; };
  const auto settle = [&](Dim& size) {
    if (std::ranges::none_of(size.symbols(), [&](const Atom* symbol) { return defined.contains(symbol->name); }))
      size = size.evaluate(zero);
  };
  Cloner cloner(module);
  cloner.walk([&](const Node& node) {
    if (node.is(op::next_state)) return;
    Attributes attributes = node.attributes;
    for (NamedAttribute& attribute : attributes) {
      if (Shape* sizes = std::get_if<Shape>(&attribute.value)) std::ranges::for_each(*sizes, settle);
    }
    if (attributes == node.attributes || !node.regions.empty()) return cloner.copy(node);
    if (node.is(op::guard) && node.dims("slack")[0].evaluate(zero) >= 0) return;
    if (node.is(op::dims)) {
      const auto& elements = std::get<Shape>(attributes[0].value);
      return cloner.bind(node.output(), cloner.builder().dims(elements, to_ints(node.type().shape), node.type().dtype));
    }
    const Vals results = cloner.builder().emit_all(*node.op, cloner[node.inputs], attributes);
    for (size_t i = 0; i < results.size(); ++i) cloner.bind(&node.outputs[i], results[i]);
  });
  return cloner.finish();
}

/// Decodes packed matrices lazily, so that only the one being read is held as f32.
class Unpacker {
 public:
  Val operator()(Val x) {
    if (!x.is(op::block_matmul) && !x.is(op::block_gather)) return {};
    const Val matrix = decoded(x.operand(x.is(op::block_matmul) ? 1 : 0), format_of(x.node()));
    if (!matrix) return {};
    return x.is(op::block_matmul) ? matmul(x.operand(0), transpose(matrix, {1, 0})) : gather(matrix, x.operand(1), 0);
  }

 private:
  Val decoded(Val blocks, BlockFormat format) {
    const BindingPtr packed = blocks.binding();
    if (!packed) return {};
    BindingPtr& floats = decoded_[{packed, format}];
    if (!floats) {
      const Type type{DType::f32, {blocks.dim(0), weights_in(format, blocks.dim(1).value())}};
      const auto load = [packed, format] { return decode_matrix(format, packed->load()); };
      floats = std::make_shared<Binding>(Binding{type, load, packed->pending_ops + 1});
    }
    return blocks.builder().constant(floats);
  }

  /// A matrix that several nodes read stays one binding.
  std::map<std::pair<BindingPtr, BlockFormat>, BindingPtr> decoded_;
};

Val decompose_stateless(Val x) {
  if ((x.is(op::history) || x.is(op::state)) && x.node().dims("past")[0] == 0) return x.operand(0);
  return x.is(op::rope) || x.is(op::causal_attention) ? decomposed(x) : Val();
}

}  // namespace

Module lower_language_ops(const Module& module) {
  if (!has_language_ops(module)) return module;
  // Folding comes first, as a frontend may have reordered the rows of a packed matrix.
  return rewrite(without_caller_symbols(module),
                 {{kFoldingRule, fold_constant}, {"unpack-blocks", Unpacker()}, {"decompose", decompose_stateless}});
}

}  // namespace ingot::tosa
