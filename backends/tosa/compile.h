// The TOSA back end. It takes a module with fixed shapes, after common_pipeline().
#pragma once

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
};

/// Source nodes that cannot be lowered, and why.
struct Obstacle {
  Sources nodes;
  std::string reason;
};

/// An integer graph that gives the values inside it, to be held against those of the float module it came from.
struct Probes {
  Block block;
  Ports ports;
  Module module;
  std::vector<const Value*> values;
  /// In the layout of `module`.
  quant::Samples samples;
};

struct Artifact {
  std::string bytes;
  Ports ports;
  Features features = 0;

  /// How many samples were run: none if the model needed no calibration.
  int64_t samples = 0;
  std::vector<Warning> warnings;
  /// Of an integer graph.
  std::optional<Probes> probes;
};

/// Needs no samples, and writes nothing.
std::vector<Obstacle> find_obstacles(const Module& module, const Settings& settings);
std::string to_text(const Obstacle& obstacle);
using ingot::to_text;

/// The bytes have been read back and validated. Obstacles are refused all at once.
Artifact compile(const Module& module, const Settings& settings, const quant::Samples& samples, const quant::Host& host,
                 PassManager& passes);

}  // namespace ingot::tosa
