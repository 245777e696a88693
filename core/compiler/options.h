// All that decides what is made of a model. docs/command-line.md describes each part under its flag's name.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "core/ir/import.h"
#include "core/passes/pass_manager.h"
#include "core/quant/calibration.h"
#include "core/route/request.h"
#include "core/support/text.h"

namespace ingot::compiler {

/// Bounds for the axes that play some role, whatever the model calls them.
struct AxisBounds {
  Interval bounds;
  /// Otherwise they are a preset's or a project's: they give way to the model's own, and need not fit it.
  bool is_binding = true;
};

struct ModelOptions {
  /// Its `dims`, `input_shapes`, `constants`, `outputs` and `context`. The compiler sets the other fields.
  ImportOptions import;
  std::optional<AxisBounds> batch, tokens;
  /// A file of weights that replace the model's own, by name.
  std::string weights;
};

enum class Precision { f32, bf16, f16, int8, int4 };
inline constexpr const char* kPrecisionNames[] = {"f32", "bf16", "f16", "int8", "int4"};
constexpr const char* name_of(Precision precision) { return kPrecisionNames[static_cast<int>(precision)]; }
Strings names_of(const std::vector<Precision>& precisions);

/// The products with constant weights, which may each have a precision of their own.
enum class OpClass { conv, depthwise, matmul };
inline constexpr const char* kOpClassNames[] = {"conv", "depthwise", "matmul"};
constexpr const char* name_of(OpClass kind) { return kOpClassNames[static_cast<int>(kind)]; }
using ingot::name_of;

using OpPrecisions = std::map<OpClass, Precision>;

struct PrecisionOptions {
  /// Nothing for the target's default.
  std::optional<Precision> usual;
  OpPrecisions by_class;
};

struct PassChoices {
  Fusion fusion = Fusion::full;
  /// Whether each named pass or rule runs.
  std::map<std::string, bool> switches;

  bool operator==(const PassChoices&) const = default;
  [[nodiscard]] PassOptions resolved() const;
};

/// For every compile that loses precision.
struct SampleOptions {
  /// Empty for the samples beside the model.
  std::string path;
  bool is_synthetic = false;
  std::optional<double> min_snr;
  /// Each is INPUT=OUTPUT. Without any, the names and the samples show which there are.
  Strings states;

  bool operator==(const SampleOptions&) const = default;
};

struct QuantizerChoices {
  std::optional<quant::RangeMethod> ranges;
  /// Implies percentile ranges.
  std::optional<double> percentile;
  std::vector<quant::Override> overrides;
  bool no_equalize = false, no_smooth = false, no_bias_correction = false, no_adaptive_rounding = false,
       no_search = false;
  /// Measure every node's accuracy, and not only the outputs'.
  bool measures_nodes = false;

  [[nodiscard]] bool is_default() const;
  [[nodiscard]] quant::Options resolved() const;
};

struct RouteOptions {
  /// Without what the two files hold.
  route::Request request;
  std::string labels_file, anchors_file;
  /// The request's fields that were set on purpose. It matters only for those that were set to their defaults.
  std::set<std::string> given;
  /// Refuse a mean or a deviation that neither a stage nor a sample would use.
  bool needs_scaling_used = false;
  bool infer_only = false, pack_outputs = false;
};

/// The values of the options that targets declare for themselves, by name.
class TargetSettings {
 public:
  std::map<std::string, Strings> values;

  /// The last value of the option, or `fallback`.
  [[nodiscard]] std::string get(const std::string& name, const std::string& fallback = "") const;
  [[nodiscard]] bool has(const std::string& name, const std::string& value) const;
};

struct Options {
  /// Empty to describe the model for no target, or to run it on this machine.
  std::string target;
  ModelOptions model;
  PrecisionOptions precision;
  PassChoices passes;
  SampleOptions samples;
  QuantizerChoices quantizer;
  RouteOptions route;
  TargetSettings target_settings;
  /// The caller wants sizes or times and no results, so made-up samples will do, and poor accuracy is only a warning.
  bool only_describes = false;
};

}  // namespace ingot::compiler
