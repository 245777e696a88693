// The route planner. It adds pre- and postprocessing stages around a model, as IR.
#pragma once

#include "core/ir/module.h"
#include "core/route/request.h"
#include "core/support/warning.h"

namespace ingot::route {

struct Stage {
  std::string kernel;
  std::string tensor;  // the model's input or output that it serves
  std::string detail;
  Ints perm = {};  // of a transpose

  /// The source name of its nodes.
  [[nodiscard]] std::string source() const { return "route/" + kernel; }
};

struct Routed {
  Module module;
  std::vector<Stage> before, after;
  std::vector<Warning> warnings;
  /// The model that the stages surround; null if there are none.
  std::shared_ptr<const Module> core = {};
  /// The core's float outputs that are to leave as integers, by their index, if the target chooses their scales.
  std::map<size_t, DType> quantized_outputs = {};
};

/// Fills in the fields that others imply, and refuses fields that would have no effect.
Request completed(Request request);

/// `request` must have been through completed(). With `leaves_scales`, a float output may be asked for as integers.
Routed plan(const Module& core, const Request& request, bool leaves_scales = false);

/// Only the image's stages: from the caller's pixels to the tensor that `core` takes.
Module image_stages(const Module& core, const ImageRequest& request);

/// Whether the value is a softmax's result, perhaps moved or converted.
bool is_softmax(const Value& scores);
[[noreturn]] void refuse_second_softmax(const std::string& output);

inline constexpr const char* kPackedName = "packed";

/// Flattens the outputs and concatenates them into one tensor.
Module pack_outputs(const Module& module);

}  // namespace ingot::route
