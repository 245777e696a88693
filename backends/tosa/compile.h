// The TOSA back end. It takes a module with fixed shapes, after pipeline().
#pragma once

#include "core/compiler/obstacle.h"
#include "core/passes/pass_manager.h"
#include "core/quant/calibration.h"
#include "core/support/warning.h"
#include "core/tosa/port.h"
#include "core/tosa/validate.h"

namespace ingot::tosa {

struct Settings {
  /// With PRO-FP among its features the graph is float, and otherwise integer.
  Target target;
  DType float_type = DType::f32;
  quant::Options quantizer = {};
  /// Whether i64 and f64 may become 32 bits wide even where that cannot be proved harmless.
  bool narrows_i64 = false, narrows_f64 = false;
  /// Every activation has 16 bits. Otherwise overrides pick those that have, and the search too if it `may_widen`.
  bool widens_all = false, may_widen = false;
  /// The bar in dB that the search aims above; 0 for no search.
  double least_snr = 0;
  quant::States states = {};
  /// The integer types that the user chose for float outputs, by their index.
  std::map<size_t, DType> output_types = {};
};

using compiler::Obstacle;

/// The last pass. It makes the inputs and outputs channels-last.
inline constexpr const char* kRelayoutPass = "peel-transposes";

/// A copy of the graph that outputs its intermediate values, for comparing with `values` in the float `module`.
struct Probes {
  Block block;
  Ports ports;
  Module module;
  std::vector<const Value*> values;
  /// From the layout of the model's inputs to that of `module`'s.
  std::vector<Ints> input_perms;
};

struct Artifact {
  std::string bytes;
  Ports ports;
  Features features = 0;

  /// How many samples were run: none if the model needed no calibration.
  int64_t samples = 0;
  std::vector<Warning> warnings;
  /// For each input, whether it was recognized as an attention mask, whose values may be arbitrarily negative.
  std::vector<bool> masks;
  /// Some of the model's own scales are finer than the graph's.
  bool has_coarser_scales = false;
  /// What the search added to the overrides.
  std::vector<quant::Override> choices;
  /// Set for an integer or f16 graph.
  std::optional<Probes> probes;
};

/// The passes to run before find_obstacles() or compile(): the lowering of language ops, then common_pipeline(). Their
/// result is the float reference that the graph is calibrated on and compared with.
Pipeline pipeline();

/// Needs no samples, and writes nothing.
std::vector<Obstacle> find_obstacles(const Module& module, const Settings& settings);
std::string to_text(const Obstacle& obstacle);
using ingot::to_text;

/// Transposes each input of each sample. An empty perm leaves that input as it is.
quant::Samples transposed(quant::Samples samples, const std::vector<Ints>& perms);

/// The result has been read back and validated. If there are obstacles, throws one error that lists them all.
Artifact compile(const Module& module, const Settings& settings, const quant::Samples& samples, const quant::Host& host,
                 PassManager& passes);

}  // namespace ingot::tosa
