// The contract: what an artifact takes and gives, and how it was made. schemas/contract.schema.json describes each
// field, and contract_json.h reads and writes it.
#pragma once

#include <map>
#include <optional>
#include <variant>

#include "core/ir/import.h"
#include "core/passes/fuse.h"
#include "core/route/route.h"
#include "core/support/range.h"
#include "core/support/text.h"

namespace ingot::compiler {

/// A map that keeps the order of its entries.
template <class Value>
using Entries = std::vector<std::pair<std::string, Value>>;
using Counts = std::map<std::string, int64_t>;

/// A number, or an expression over the contract's `dims`.
using Size = std::variant<int64_t, std::string>;

struct TensorEntry {
  std::string name;
  DType dtype = DType::f32;
  std::vector<Size> shape;

  /// Refuses a shape with an expression in it.
  [[nodiscard]] Ints fixed_shape() const;
};

/// How an artifact stores a tensor: physical = transpose(logical, perm), and real = scale × (stored − zero_point).
struct PhysicalEntry : TensorEntry {
  Ints perm = {};
  std::optional<double> scale = {};
  int64_t zero_point = 0;
  /// The element at which it starts, where all outputs are packed into one tensor.
  std::optional<int64_t> offset = {};
};

struct PortEntry : TensorEntry {
  PhysicalEntry physical;
  // Of an input.
  std::optional<Range> calibrated_range = {}, valid_range = {};
  std::optional<double> least_span = {};
  // Of an output.
  std::optional<double> snr_db = {}, agreement = {};
  OutputLabels labels = {};
  /// The input that takes this output in the next run, if it is a recurrent state.
  std::string feeds = {};
};
using PortEntries = std::vector<PortEntry>;

/// A tensor that the compiled core takes or gives, between the route's stages.
struct CoreTensor : PhysicalEntry {
  /// "nchw", "nhwc", or empty if it is no image.
  std::string layout = {};
};

struct StageEntry : route::Stage {
  bool is_before = true;
  /// The instructions that carry it out, where it is compiled in.
  std::optional<Ints> instructions = {};
};

/// Something that only one target has to say, such as TOSA's level.
using Fact = std::variant<std::monostate, std::string, Strings>;

struct CalibrationEntry {
  /// "samples", "synthetic", or "none" if the scales are the model's own.
  std::string source;
  int64_t samples = 0;
};

struct ValidationEntry {
  int64_t samples = 0;
  bool is_held_out = false;
};

struct RouteEntry {
  /// Where the stages run, in words. Empty if no route was planned, as for a TOSA file from another compiler.
  std::string placement;
  bool has_dynamic_shapes = false;
  Entries<Fact> needs, capabilities;
  std::vector<CoreTensor> core_inputs, core_outputs;
  /// The outputs that end in a softmax, where the artifact no longer shows that.
  Strings softmax_outputs;

  std::string precision;
  std::optional<CalibrationEntry> calibration;
  std::optional<ValidationEntry> validation;
  /// What the search for precision chose, each as NODE=CHOICE.
  Strings choices;

  /// The names of the fields that the user's request set, also where `infer_only` left it out.
  Strings configured;
  bool infer_only = false;
  route::Request request;
  std::vector<StageEntry> stages;
};

struct Stats {
  int64_t source_nodes = 0, parameters = 0, operations = 0, weight_bytes = 0;
  Counts weight_types, ops;
  /// The dimensions without a bound, each with the size that `operations` and the arena's figures are for. If an
  /// artifact has none, its arena is fixed.
  Counts assumed_sizes;
  // Of an artifact.
  std::optional<int64_t> instructions, arena_bytes, arena_lower_bound;
  Counts kernels;
};

struct PassEntry {
  std::string name;
  int64_t nodes_before = 0, nodes_after = 0;
  Counts rewrites;
};

struct NodeAccuracy {
  std::string node, op;
  double snr_db = 0;
};

/// One of the graphs that firmware runs on its NPU.
struct GraphEntry {
  std::string file, hash;
  std::vector<PhysicalEntry> inputs, outputs;
};

/// Nodes that firmware runs on its CPU.
struct HostEntry {
  Strings nodes;
  std::string reason;
};

/// Nothing in it differs between two compiles of the same model, so artifacts are repeatable.
struct Contract {
  std::string model;
  /// Empty if the model is described for no target.
  std::string target;
  /// Of native code and firmware: its kernels, and its form.
  std::string isa, emit;
  /// "program", "weights" and "options"; and "artifact", where the contract is a file of its own.
  Entries<std::string> hashes;
  PortEntries inputs, outputs;
  Entries<Interval> dims;
  /// The model's own.
  Entries<std::string> metadata;
  /// As in Imported. No artifact stores it.
  std::map<std::string, std::string> about;
  RouteEntry route;
  Stats stats;
  std::vector<Warning> warnings;
  std::vector<PassEntry> passes;
  std::optional<FusionReport> fusions;
  /// Worst first.
  std::vector<NodeAccuracy> accuracy;
  /// Of firmware.
  std::vector<GraphEntry> graphs;
  std::vector<HostEntry> host;
  /// The flags in force, as text. The compiler leaves them to its caller.
  Entries<std::string> settings;

  [[nodiscard]] bool has_packed_outputs() const { return !outputs.empty() && outputs[0].physical.offset; }
  /// Empty if it has none of that kind.
  [[nodiscard]] std::string hash(std::string_view kind) const;
};

/// The logical outputs of a run that gave them packed.
Tensors unpack_outputs(const Tensor& packed, const PortEntries& outputs);
/// Records where each output starts in the packed tensor.
void mark_packed(PortEntries& outputs);

}  // namespace ingot::compiler
