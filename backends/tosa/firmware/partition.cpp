#include "backends/tosa/firmware/partition.h"

#include <algorithm>
#include <numeric>

#include "backends/tosa/firmware/spectra.h"
#include "core/passes/cloner.h"
#include "core/quant/parts.h"
#include "core/quant/work.h"
#include "core/support/fail.h"
#include "core/support/numbers.h"

namespace ingot::tosa {
namespace {

/// A call of the NPU must save the host at least this share of the model's multiplications.
constexpr double kLeastShareOfWork = 0.01;

bool is_constant(const Node& node, const Constants& constants) {
  return node.outputs.size() == 1 && constants.has(node.output());
}

void copy_constants(Cloner& cloner, const Module& model) {
  const Constants constants(model);
  for (const auto& node : model.program->nodes) {
    if (is_constant(*node, constants)) cloner.copy(*node);
  }
}

/// With `numbers_nodes`, each node's name is its place in the segment.
Module segment_module(const Module& model, const Segment& segment, size_t index, bool numbers_nodes) {
  Cloner cloner(model);
  for (size_t i = 0; i < segment.inputs.size(); ++i) {
    const Value* input = segment.inputs[i];
    const std::string name =
        input->producer == nullptr ? quant::names_of(model, input)[0] : fmt::format("graph{}.input{}", index, i);
    cloner.bind(input, cloner.builder().input(name, input->type));
  }
  copy_constants(cloner, model);
  for (size_t i = 0; i < segment.nodes.size(); ++i) {
    if (numbers_nodes) cloner.renamed = {std::to_string(i)};
    cloner.copy(*segment.nodes[i]);
  }
  Strings names;
  const Values& own = model.program->outputs;
  for (const Value* output : segment.outputs) {
    const auto found = std::ranges::find(own, output);
    names.push_back(found != own.end() ? model.output_names[found - own.begin()]
                                       : fmt::format("graph{}.output{}", index, names.size()));
  }
  return cloner.builder().finish(cloner[segment.outputs], names);
}

class Partitioner {
 public:
  Partitioner(const Module& model, const Settings& settings) : model_(model), settings_(settings), constants_(model) {
    for (const auto& node : model.program->nodes) {
      if (!is_constant(*node, constants_)) nodes_.push_back(node.get());
    }
    for (const Node* node : nodes_) {
      for (const Value* value : values_read(*node)) readers_[value].push_back(node);
    }
  }

  Partition run() {
    keep_required_nodes();
    while (keep_obstacles()) {
    }
    keep_leading_nodes();
    while (keep_small_segments() || keep_trailing_nodes() || keep_obstacles()) {
    }
    Partition parts = divide();
    if (parts.segments.empty())
      unsupported("the NPU can run no part of this model{}; use --target native --emit source --cpu generic",
                  nodes_.empty() ? "" : fmt::format(" ({}: {})", nodes_[0]->label(), reasons_.at(nodes_[0])));
    parts.reasons = listed_reasons();
    return parts;
  }

 private:
  [[nodiscard]] bool is_on_host(const Node* node) const { return reasons_.contains(node); }
  bool keep(const Node* node, std::string reason) { return reasons_.emplace(node, std::move(reason)).second; }

  void keep_required_nodes() {
    const auto varies = [](const Value* value) { return !is_static(value->type.shape); };
    for (const Node* node : nodes_) {
      if (settings_.quantizer.override_for(node).is_on_host)
        keep(node, "an override puts it there, or integers lose too much in it");
      const Values read = values_read(*node);
      if (node->outputs.empty() || read.empty() || std::ranges::any_of(read, varies) ||
          std::ranges::any_of(node->outputs, [&](const Value& output) { return varies(&output); }))
        keep(node, "its sizes depend on the data");
    }
    if (settings_.target.has(kProFp)) return;
    for (const Node* node : spectrum_nodes(*model_.program, constants_))
      keep(node, "a spectrum spans more decades than 8-bit weights resolve");
  }

  /// Each of these returns whether it has moved a node to the host.
  bool keep_obstacles() {
    Settings plain = settings_;
    plain.quantizer.overrides.clear();
    plain.states.clear();
    plain.output_types.clear();
    bool has_moved = false;
    for (const Segment& segment : divide().segments) {
      for (const Obstacle& obstacle : find_obstacles(segment_module(model_, segment, 0, true), plain)) {
        for (const std::string& name : obstacle.nodes) {
          const std::optional<size_t> place = parse_number<size_t>(name);
          if (place && *place < segment.nodes.size())
            has_moved = keep(segment.nodes[*place], obstacle.reason) || has_moved;
        }
      }
    }
    return has_moved;
  }

  /// Light work between the inputs and a host's node would take a call of its own.
  void keep_leading_nodes() {
    std::unordered_set<const Node*> follow_products;
    for (const Node* node : nodes_) {
      const auto follows = [&](const Value* value) { return follow_products.contains(value->producer); };
      if ((!is_on_host(node) && quant::multiplications(*node) > 0) || std::ranges::any_of(values_read(*node), follows))
        follow_products.insert(node);
    }
    for (size_t at = nodes_.size(); at-- > 0 && !follow_products.empty();) {
      const Node* node = nodes_[at];
      if (!follow_products.contains(node) &&
          std::ranges::any_of(readers_of(node), [&](const Node* reader) { return is_on_host(reader); }))
        keep(node, "it only prepares the host's own work");
    }
  }

  bool keep_small_segments() {
    const std::vector<Segment> segments = divide().segments;
    std::vector<double> work;
    for (const Segment& segment : segments) {
      work.push_back(std::accumulate(segment.nodes.begin(), segment.nodes.end(), 0.0,
                                     [](double sum, const Node* node) { return sum + quant::multiplications(*node); }));
    }
    const auto smallest = std::ranges::min_element(work);
    if (work.size() < 2 || *smallest > kLeastShareOfWork * std::reduce(work.begin(), work.end())) return false;
    for (const Node* node : segments[smallest - work.begin()].nodes)
      keep(node, "it is too little work for another call of the NPU");
    return true;
  }

  /// The host converts a graph's outputs anyway, and can move them as it does so. Parts then keep their own scales.
  bool keep_trailing_nodes() {
    bool has_moved = false;
    for (size_t at = nodes_.size(); at-- > 0;) {
      const Node* node = nodes_[at];
      const std::vector<const Node*> readers = readers_of(node);
      if (is_on_host(node) || !is_any(*node, {&op::concat, &op::reshape, &op::transpose}) ||
          must_leave_the_npu(node->output()) ||
          !std::ranges::all_of(readers, [&](const Node* reader) { return is_on_host(reader); }))
        continue;
      if (!settings_.target.has(kProFp) && quant::find_shares(model_, node->output()).size() > 1)
        has_moved = keep(node, "it joins parts whose ranges are far apart") || has_moved;
    }
    return has_moved;
  }

  /// Whether it is a state, or an output whose integer type the user has chosen.
  [[nodiscard]] bool must_leave_the_npu(const Value* value) const {
    const Values& outputs = model_.program->outputs;
    const size_t index = std::ranges::find(outputs, value) - outputs.begin();
    return settings_.output_types.contains(index) ||
           std::ranges::count(settings_.states, index, &quant::State::output) > 0;
  }

  [[nodiscard]] std::vector<const Node*> readers_of(const Node* node) const {
    std::vector<const Node*> all;
    for (const Value& output : node->outputs) {
      if (readers_.contains(&output)) std::ranges::copy(readers_.at(&output), std::back_inserter(all));
    }
    return all;
  }

  /// Runs each node as early as it can be, which gives the fewest turns. The host has the even ones.
  [[nodiscard]] std::unordered_map<const Node*, size_t> turns() const {
    std::unordered_map<const Node*, size_t> turn_of;
    size_t sizes_known_from = 0;
    for (const Node* node : nodes_) {
      size_t turn = is_on_host(node) ? sizes_known_from : 0;
      for (const Value* value : values_read(*node))
        turn = std::max(turn, turn_of.contains(value->producer) ? turn_of.at(value->producer) : 0);
      turn_of[node] = turn += (turn % 2 == 0) == is_on_host(node) ? 0 : 1;
      // Later nodes may use a size that this one sets, without reading any of its results.
      if (is_on_host(node) && (node->outputs.empty() || !node->regions.empty())) sizes_known_from = turn;
    }
    return turn_of;
  }

  [[nodiscard]] Partition divide() const {
    const std::unordered_map<const Node*, size_t> turn_of = turns();
    Partition parts{.host_stages = {{}}};
    for (const Node* node : nodes_) {
      const size_t turn = turn_of.at(node);
      parts.segments.resize(std::max(parts.segments.size(), (turn + 1) / 2));
      parts.host_stages.resize(parts.segments.size() + 1);
      if (is_on_host(node)) {
        parts.host_stages[turn / 2].push_back(node);
        continue;
      }
      Segment& segment = parts.segments[turn / 2];
      segment.nodes.push_back(node);
      const auto is_elsewhere = [&](const Node* other) { return other == nullptr || turn_of.at(other) != turn; };
      for (const Value* value : values_read(*node)) {
        if (!constants_.has(value) && is_elsewhere(value->producer) && std::ranges::count(segment.inputs, value) == 0)
          segment.inputs.push_back(value);
      }
      for (const Value& output : node->outputs) {
        const bool is_read_later =
            readers_.contains(&output) && std::ranges::any_of(readers_.at(&output), is_elsewhere);
        if (is_read_later || std::ranges::count(model_.program->outputs, &output) > 0)
          segment.outputs.push_back(&output);
      }
    }
    return parts;
  }

  [[nodiscard]] std::vector<compiler::HostEntry> listed_reasons() const {
    std::vector<compiler::HostEntry> entries;
    for (const Node* node : nodes_) {
      if (!is_on_host(node)) continue;
      auto entry = std::ranges::find(entries, reasons_.at(node), &compiler::HostEntry::reason);
      if (entry == entries.end()) entry = entries.insert(entry, {{}, reasons_.at(node)});
      std::ranges::copy_if(node->sources, std::back_inserter(entry->nodes),
                           [&](const std::string& name) { return std::ranges::count(entry->nodes, name) == 0; });
    }
    return entries;
  }

  const Module& model_;
  const Settings& settings_;
  const Constants constants_;
  /// Those that are not constant.
  std::vector<const Node*> nodes_;
  std::unordered_map<const Value*, std::vector<const Node*>> readers_;
  /// The host's nodes, each with why it is there.
  std::unordered_map<const Node*, std::string> reasons_;
};

}  // namespace

Partition partition(const Module& model, const Settings& settings) { return Partitioner(model, settings).run(); }

Module extract(const Module& model, const Segment& segment, size_t index) {
  return segment_module(model, segment, index, false);
}

Module assemble(const Module& model, const Partition& parts, const SegmentCall& call, const Values& outputs,
                const Strings& names) {
  Cloner cloner(model);
  for (size_t i = 0; i < model.input_names.size(); ++i)
    cloner.bind(&model.program->inputs[i], cloner.builder().input(model.input_names[i], model.program->inputs[i].type));
  copy_constants(cloner, model);
  for (size_t index = 0; index < parts.host_stages.size(); ++index) {
    for (const Node* node : parts.host_stages[index]) cloner.copy(*node);
    if (index == parts.segments.size()) break;
    const Segment& segment = parts.segments[index];
    const Vals results = call(cloner.builder(), index, cloner[segment.inputs]);
    for (size_t i = 0; i < results.size(); ++i) cloner.bind(segment.outputs[i], results[i]);
  }
  return cloner.builder().finish(cloner[outputs], names);
}

}  // namespace ingot::tosa
