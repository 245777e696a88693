// Divides a model between an NPU and its host.
#pragma once

#include <unordered_map>

#include "backends/tosa/compile.h"
#include "core/compiler/contract.h"

namespace ingot::tosa {

using Values = std::vector<const Value*>;

/// Nodes that the NPU runs in one call.
struct Segment {
  std::vector<const Node*> nodes;
  Values inputs, outputs;
};

struct Partition {
  /// The host runs `host_stages[k]`, and then the NPU `segments[k]`. There is one more stage than there are segments.
  std::vector<std::vector<const Node*>> host_stages;
  std::vector<Segment> segments;
  std::vector<compiler::HostEntry> reasons;
};

/// Gives the NPU all that it can run and that integers do not ruin, in as few calls as possible.
Partition partition(const Module& model, const Settings& settings);

/// Segment `index` as a module. Its ports keep the model's names where they are the model's.
Module extract(const Module& model, const Segment& segment, size_t index);

/// Runs segment `index` on the host's forms of its inputs.
using SegmentCall = std::function<Vals(Builder&, size_t index, const Vals&)>;
/// The model with `call` in place of each segment, and these of its values as outputs.
Module assemble(const Module& model, const Partition& parts, const SegmentCall& call, const Values& outputs,
                const Strings& names);

}  // namespace ingot::tosa
