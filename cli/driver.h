// Joins the stages: a file to a module, and a module to a plan.
#pragma once

#include "backends/cpu/compile.h"
#include "backends/cpu/runtime/run_io.h"
#include "core/ir/import.h"

namespace ingot::cli {

enum class FileKind { onnx, gguf, json, tosa, tape, native };

/// By content. What is none of the others is taken for ONNX, which has no signature.
FileKind kind_of(const std::string& path);

/// Refuses an artifact, and logs the import's warnings.
Imported import_model(const std::string& path, const ImportOptions& options);
/// The same, as the flags say. `options` has what they do not.
Imported import_model(const std::string& path, ImportOptions options, const std::string& weights);
/// Imports a model for exactly these inputs.
Imported import_for_run(const std::string& path, ImportOptions options, const std::vector<cpu::NamedTensor>& inputs, const std::string& weights = "");
void log_warnings(const std::vector<Warning>& warnings);

cpu::Compiled compile_for_cpu(const std::string& path, const Module& module, PassManager& passes);

}  // namespace ingot::cli
