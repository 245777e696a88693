// Joins the stages: a file to a module, and a module to a plan.
#pragma once

#include "backends/cpu/compile.h"
#include "backends/cpu/runtime/run_io.h"
#include "cli/commands.h"
#include "cli/contract.h"
#include "cli/file_kind.h"
#include "core/ir/import.h"

namespace ingot::cli {

/// A model as the flags want it read.
struct Source {
  Imported imported;
  ImportOptions options;
  route::Request request;
  /// The request's stages are left out.
  bool infer_only = false;
  /// What a TOSA graph's contract says of its inputs.
  Json input_entries = Json::array();
};

/// The tensors of a run that is to follow.
struct GivenInputs {
  std::vector<cpu::NamedTensor> tensors;
  bool are_all = true;
};

/// Refuses an artifact, and logs the import's warnings.
Imported import_model(const std::string& path, const ImportOptions& options);
/// With inputs, the model is imported for exactly those.
Source read_source(const BuildFlags& flags, const route::Request& request, const GivenInputs& given = {});
void log_warnings(const std::vector<Warning>& warnings);

/// Runs every pass from common_pipeline() on.
cpu::Compiled compile_for_cpu(const std::string& path, const Module& module, PassManager& passes);

}  // namespace ingot::cli
