#include "core/passes/causal.h"

#include <algorithm>
#include <cstring>
#include <map>

#include "core/eval/evaluator.h"
#include "core/ir/evaluate_node.h"
#include "core/ops/language.h"
#include "core/ops/state.h"
#include "core/passes/cloner.h"

namespace ingot {
namespace {

/// Beside a score that is not masked, one that is this much lower has a weight of exactly 0.
constexpr double kMasked = -1e4;

struct Lengths {
  int64_t past, tokens;

  [[nodiscard]] int64_t of(const Dim& dim) const {
    return dim.evaluate([&](const std::string& name) { return name == "past" ? past : tokens; });
  }
};

/// The history that `keys`, as [1, heads, length, depth], only rearranges: each of its heads serves some that follow
/// each other. Null if there is none.
const Node* history_behind(const Value* keys) {
  std::vector<const Node*> steps;
  const Node* node = keys->producer;
  for (; node != nullptr && node->inputs.size() == 1 && (node->op->kind == OpKind::movement || node->is(op::cast));
       node = node->inputs[0]->producer) {
    if (!node->is(op::cast)) steps.insert(steps.begin(), node);
  }
  if (node == nullptr || !node->is(op::history) || node->type().rank() != 3) return nullptr;
  const Shape& own = node->type().shape;
  const Shape& seen = keys->type.shape;
  if (seen[0] != 1 || seen[2] != own[0] || seen[3] != own[2] || !seen[1].is_static() || own[1] == 0 ||
      seen[1].value() % own[1].value() != 0)
    return nullptr;
  const Lengths lengths{2, 3};
  Tensor places(node->type().dtype == DType::f32 ? DType::f32 : DType::f16,
                {lengths.of(own[0]), own[1].value(), own[2].value()});
  // As bits, since f16 cannot count that far.
  for (int64_t i = 0; i < places.count(); ++i)
    std::memcpy(places.mutable_data<char>() + i * size_of(places.dtype()), &i, size_of(places.dtype()));
  Tensor moved = places;
  for (const Node* step : steps) {
    if (step->type().dtype != places.dtype()) return nullptr;
    moved = evaluate_node({*step, {&moved, 1}, [&](const Dim& dim) { return lengths.of(dim); }});
  }
  const int64_t depth = own[2].value();
  const Tensor expected = places.strided({own[1].value(), seen[1].value() / own[1].value(), places.shape()[0], depth},
                                         Ints{depth, 0, own[1].value() * depth, 1});
  return moved.bytes() == expected.bytes() ? node : nullptr;
}

class MaskProbe {
 public:
  MaskProbe(const Module& module, const Value* mask, int64_t context)
      : alone_(with_outputs(module, {mask})), context_(context) {}

  /// Nothing unless the mask is causal.
  [[nodiscard]] std::optional<int64_t> window() const {
    const Lengths furthest{context_ - 1, 1};
    if (context_ < 16 || alone_.program->inputs[0].uses > 0 || !is_affordable(furthest)) return std::nullopt;
    const Tensor last = at(furthest);
    const int64_t window = std::ranges::count(last.reals(), 0.0) * context_ / std::max<int64_t>(last.count(), 1);
    const int64_t edge = std::clamp<int64_t>(window - 2, 0, context_ - 4);
    const int64_t most = alone_.program->inputs[0].type.shape[0].bounds().max;
    for (const Lengths lengths : {Lengths{0, 1}, {0, 7}, {5, 3}, {edge, 4}, {context_ / 2 + 1, 2}, furthest}) {
      if (window < 1 || !is_causal({lengths.past, std::min(lengths.tokens, most)}, window)) return std::nullopt;
    }
    return window;
  }

 private:
  [[nodiscard]] bool is_affordable(Lengths lengths) const {
    constexpr int64_t kMostElements = 1 << 24;
    return std::ranges::all_of(alone_.program->nodes, [&](const auto& node) {
      return node->is(op::constant) || node->outputs.empty() ||
             lengths.of(product(node->outputs[0].type.shape)) <= kMostElements;
    });
  }

  [[nodiscard]] Tensor at(Lengths lengths) const {
    Recollection sizes{.symbols = {{"past", lengths.past}}};
    return evaluate(alone_, std::array{Tensor(DType::i64, {lengths.tokens})}, sizes)[0];
  }

  [[nodiscard]] bool is_causal(Lengths lengths, int64_t window) const {
    const Tensor mask = at(lengths);
    const int64_t keys = lengths.past + lengths.tokens;
    if (mask.rank() < 2 || mask.shape().back() != keys || mask.shape().end()[-2] != lengths.tokens) return false;
    for (int64_t i = 0; i < mask.count(); ++i) {
      const int64_t age = lengths.past + i / keys % lengths.tokens - i % keys;
      if (age >= 0 && age < window ? mask.real(i) != 0 : !(mask.real(i) <= kMasked)) return false;
    }
    return true;
  }

  const Module alone_;
  const int64_t context_;
};

}  // namespace

Module with_causal_attention(const Module& module, const DecoderShape& shape) {
  Cloner cloner(module);
  std::map<const Value*, std::optional<int64_t>> windows;
  const auto as_causal = [&](const Node& node) -> Val {
    if (!node.is(op::attention) || node.inputs.size() < 4 || node.input_type(0).shape[0] != 1) return {};
    const Node* keys = history_behind(node.inputs[1]);
    const Node* values = history_behind(node.inputs[2]);
    if (keys == nullptr || values == nullptr || keys->type().shape[1] != values->type().shape[1] ||
        node.input_type(0).shape[2] != keys->input_type(0).shape[0])
      return {};
    const auto [known, is_new] = windows.try_emplace(node.inputs[3]);
    if (is_new) known->second = MaskProbe(module, node.inputs[3], shape.context).window();
    const std::optional<int64_t> window = known->second;
    if (!window) return {};
    const auto cached = [&](const Node* old) {
      return history(cast(cloner[old->inputs[0]], shape.cache_type), shape.past, shape.context, shape.context);
    };
    const Val q = cast(squeeze(move_axis(cloner[node.inputs[0]], 2, 1), 0), DType::f32);
    const Val k = cached(keys);
    const Val mixed = causal_attention(q, k, cached(values), {node.real("scale"), *window});
    return move_axis(unsqueeze(cast(mixed, node.type().dtype), 0), 1, 2);
  };
  cloner.walk([&](const Node& node) {
    const Val causal = as_causal(node);
    causal ? cloner.bind(node.output(), causal) : cloner.copy(node);
  });
  return cloner.finish();
}

}  // namespace ingot
