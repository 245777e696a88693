// After the passes, a source node's value may be in another layout, or nowhere. So nothing is matched by name: the
// source is cut at a node, which makes its value an output, and that much of it is compiled and run.
#include "core/workbench/layers.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "core/compiler/applicability.h"
#include "core/eval/evaluator.h"
#include "core/passes/cloner.h"
#include "core/support/fail.h"
#include "core/support/text.h"

namespace ingot::workbench {
namespace {

/// The result of a source node.
struct Tap {
  const Value* value;
  /// The places, among the program's nodes, of its producer and of its last reader.
  size_t made, last_read;
};

std::vector<Tap> find_taps(const Graph& program, bool floats_only) {
  std::unordered_map<const Value*, size_t> last_read;
  std::unordered_set<const Value*> varying;
  for (const Value& input : program.inputs) varying.insert(&input);
  for (size_t place = 0; place < program.nodes.size(); ++place) {
    const Node& node = *program.nodes[place];
    const auto note_reads = [&](const Node& reader) {
      for (const Value* input : reader.inputs) {
        if (!varying.contains(input)) continue;
        for (const Value& output : node.outputs) varying.insert(&output);
        if (input->producer != nullptr && input->producer->sources != node.sources) last_read[input] = place;
      }
    };
    note_reads(node);
    for (const auto& region : node.regions) for_each_node(*region, note_reads);
  }
  for (const Value* output : program.outputs) last_read[output] = program.nodes.size();
  std::vector<Tap> taps;
  for (size_t place = 0; place < program.nodes.size(); ++place) {
    for (const Value& value : program.nodes[place]->outputs) {
      if (last_read.contains(&value) && (is_float(value.type.dtype) || !floats_only))
        taps.push_back({&value, place, last_read[&value]});
    }
  }
  return taps;
}

/// The least index in [0, last] at which `fails`, given that it does at `last`.
size_t bisect(size_t last, const std::function<bool(size_t)>& fails) {
  for (size_t first = 0; first < last;) {
    const size_t middle = (first + last) / 2;
    fails(middle) ? last = middle : first = middle + 1;
  }
  return last;
}

class Search {
 public:
  Search(const Trial& trial, const Module& module, const Tensors& inputs, const Tolerance& tolerance)
      : trial_(trial),
        module_(module),
        inputs_(inputs),
        tolerance_(tolerance),
        taps_(find_taps(*module.program, !trial.target().keeps_integer_types)) {}

  std::optional<FaultyLayer> run() {
    if (taps_.empty()) return std::nullopt;
    reference_ = evaluate(cut(all_up_to(taps_.size() - 1)), inputs_);
    // Making every value an output finds a fault that later nodes hide. But it keeps off the rewrites that need a value
    // to have one reader, so the cuts before it, with only their live values as outputs, are tried too.
    const std::optional<Difference> tapped = on_target(all_up_to(taps_.size() - 1));
    const size_t agreeing = tapped ? tapped->tap : taps_.size();
    const auto fails = [&](size_t tap) { return on_target(live_at(tap)).has_value(); };
    if (agreeing > 0 && fails(agreeing - 1)) {
      const size_t first = bisect(agreeing - 1, fails);
      return explain(first, live_at(first));
    }
    if (!tapped) return std::nullopt;
    return explain(tapped->tap, fails(tapped->tap) ? live_at(tapped->tap) : all_up_to(taps_.size() - 1));
  }

 private:
  using Chosen = std::vector<size_t>;
  struct Difference {
    size_t tap;
    std::string text;
  };

  static Chosen all_up_to(size_t last) {
    Chosen chosen;
    for (size_t tap = 0; tap <= last; ++tap) chosen.push_back(tap);
    return chosen;
  }

  [[nodiscard]] Chosen live_at(size_t last) const {
    Chosen chosen = all_up_to(last);
    std::erase_if(chosen, [&](size_t tap) { return taps_[tap].last_read <= taps_[last].made; });
    return chosen;
  }

  [[nodiscard]] Module cut(const Chosen& chosen) const {
    std::vector<const Value*> values;
    for (const size_t tap : chosen) values.push_back(taps_[tap].value);
    return with_outputs(module_, values);
  }

  [[nodiscard]] std::optional<Difference> first_difference(const Chosen& chosen, const Tensors& found) const {
    for (size_t i = 0; i < chosen.size(); ++i) {
      if (std::string text = mismatch(found[i], reference_[chosen[i]], tolerance_); !text.empty())
        return Difference{chosen[i], text};
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<Difference> on_target(const Chosen& chosen, PassManager passes = {}) const {
    return first_difference(chosen, trial_.run(cut(chosen), inputs_, passes));
  }

  [[nodiscard]] FaultyLayer explain(size_t tap, const Chosen& chosen) const {
    std::vector<Module> stages;
    PassManager passes;
    passes.after_pass = [&](const std::string& pass, const Module& module) {
      if (pass != trial_.target().relayout_pass) stages.push_back(module);
    };
    const std::optional<Difference> difference = first_difference(chosen, trial_.run(cut(chosen), inputs_, passes));
    if (!difference) bug("the same compile gave two results");
    FaultyLayer layer{taps_[tap].value->producer->label(), difference->text};
    const size_t guilty = bisect(stages.size(), [&](size_t stage) {
      return first_difference(chosen, evaluate(stages[stage], inputs_)).has_value();
    });
    if (guilty == stages.size()) return layer;
    layer.pass = passes.records()[guilty].name;
    layer.rules = guilty_rules(passes.records()[guilty], chosen);
    return layer;
  }

  /// Those without which the values are right.
  [[nodiscard]] Strings guilty_rules(const PassRecord& pass, const Chosen& chosen) const {
    const Strings optional = optional_pass_names(trial_.context.registry);
    Strings rules;
    for (const auto& [rule, count] : pass.rewrites) {
      PassManager without;
      without.options.disabled = {rule};
      if (std::ranges::count(optional, rule) > 0 && !on_target(chosen, without)) rules.push_back(rule);
    }
    return rules;
  }

  const Trial& trial_;
  const Module& module_;
  const Tensors& inputs_;
  const Tolerance& tolerance_;
  std::vector<Tap> taps_;
  Tensors reference_;
};

}  // namespace

std::optional<FaultyLayer> find_faulty_layer(const Trial& trial, const Module& module, const Tensors& inputs,
                                             const Tolerance& tolerance) {
  return Search(trial, module, inputs, tolerance).run();
}

std::string explanation(const FaultyLayer& layer, const std::string& target) {
  const std::string start = fmt::format("{} is the first to leave the reference: {}", layer.node, layer.difference);
  if (layer.pass.empty())
    return fmt::format("{}. Every pass keeps its value, so the cause is in how --target {} lowers or runs it", start,
                       target);
  if (layer.rules.empty()) return fmt::format("{}. The cause is pass {}", start, layer.pass);
  return fmt::format("{}. The cause is pass {}, rule {}; --passes {}=off avoids it", start, layer.pass,
                     join(layer.rules, " or "), layer.rules[0]);
}

}  // namespace ingot::workbench
