#include "cli/driver.h"

#include "backends/native/native.h"
#include "backends/tape/tape.h"
#include "cli/log.h"
#include "cli/tosa_file.h"
#include "cli/weights.h"
#include "core/base/file.h"
#include "core/passes/passes.h"
#include "core/support/fail.h"
#include "core/support/text.h"
#include "frontends/gguf/import.h"
#include "frontends/json/document.h"
#include "frontends/json/model.h"
#include "frontends/onnx/import.h"

namespace ingot::cli {

FileKind kind_of(const std::string& path) {
  const MappedFile file(path);
  const std::string_view bytes = file.bytes();
  if (tosa::has_identifier(bytes)) return FileKind::tosa;
  if (tape::is_tape(bytes)) return FileKind::tape;
  if (native::embedded_contract(bytes)) return FileKind::native;
  if (bytes.starts_with("\177ELF")) invalid("{}: this executable is cut off, or Ingot did not make it", path);
  if (bytes.starts_with("GGUF")) return FileKind::gguf;
  if (bytes.starts_with("\x93NUMPY")) invalid("{}: expected a model, found a NumPy array", path);
  if (bytes.starts_with("PK\3\4"))
    invalid("{}: expected a model, found a zip archive; a PyTorch checkpoint must be exported to ONNX", path);
  return json::looks_like_json(bytes) ? FileKind::json : FileKind::onnx;
}

void log_warnings(const std::vector<Warning>& warnings) {
  for (const Warning& warning : warnings)
    log_warning(fmt::format("{}; {} [{}]", warning.message, warning.hint, warning.code));
}

Imported import_model(const std::string& path, const ImportOptions& options) { return import_model(path, options, ""); }

Imported import_model(const std::string& path, ImportOptions options, const std::string& weights) {
  const FileKind kind = kind_of(path);
  if (kind == FileKind::tape || kind == FileKind::native) invalid("{}: expected a model, found an artifact that is compiled already", path);
  if (options.context != 0 && kind != FileKind::gguf) invalid("{}: --context is for GGUF language models", path);
  if (!weights.empty() && kind != FileKind::onnx && kind != FileKind::json) invalid("{}: --weights is for ONNX and JSON models; convert this one with --target json", path);
  if (kind == FileKind::tosa) return import_tosa_file(path, options);
  std::optional<NewWeights> replacements;
  if (!weights.empty()) options.rebind = std::bind_front(&NewWeights::choose, &replacements.emplace(weights));
  Imported imported = kind == FileKind::gguf   ? gguf::import_file(path, options)
                      : kind == FileKind::json ? json::import_file(path, options, read_weights)
                                               : onnx_import::import_file(path, options);
  if (replacements) replacements->account(imported);
  log_warnings(imported.warnings);
  for (const std::string& name : imported.frozen_inputs)
    log_detail(fmt::format("input {} decides a shape or an axis, so it is frozen", display(name)));
  return imported;
}

Imported import_for_run(const std::string& path, ImportOptions options, const std::vector<cpu::NamedTensor>& inputs, const std::string& weights) {
  for (const cpu::NamedTensor& input : inputs) options.run_inputs.emplace_back(input.name, input.tensor);
  return import_model(path, options, weights);
}

cpu::Compiled compile_for_cpu(const std::string& path, const Module& module, PassManager& passes) {
  // A TOSA graph has been through a compiler already: it is channels-last, and its batch norms are folded.
  const Pipeline pipeline = kind_of(path) == FileKind::tosa ? Pipeline() : common_pipeline();
  cpu::Compiled compiled = in_context(path, [&] { return cpu::compile(passes.run(module, pipeline), passes); });
  for (const PassRecord& pass : passes.records()) {
    log_detail(fmt::format("{:<16} {:8.2f} ms  {} -> {} nodes", pass.name, pass.milliseconds, pass.nodes_before,
                           pass.nodes_after));
  }
  return compiled;
}

}  // namespace ingot::cli
