#include "core/compiler/target.h"

#include <algorithm>

#include "core/compiler/load.h"
#include "core/support/fail.h"

namespace ingot::compiler {

std::string Lowered::write(const std::string& output, const Contract& contract) const {
  invalid("{}: --target {} writes no file", output, contract.target);
}

std::unique_ptr<Program> Lowered::start() const { unsupported("this target runs a model only from its files"); }

std::string Target::default_output(const std::string& stem, const TargetSettings& /*settings*/) const {
  return stem + info_.extension;
}

std::vector<ArtifactFile> Target::files(const std::string& output, const TargetSettings& /*settings*/) const {
  return {{output, [this, output] { return recognizes(output, signature_bytes(output)); }}};
}

Artifact Target::inspect(const std::string& path, const TargetSettings* /*settings*/, const Context& context) const {
  return load(path, context);
}

Artifact Target::load(const std::string& path, const Context& context) const {
  const Frontend* frontend = context.registry.find_frontend(info_.frontend);
  if (frontend == nullptr) unsupported("{}: nothing here can run an artifact of --target {}", path, info_.name);
  return compiler::load({path, frontend}, {}, context);
}

Precision precision_of(const TargetInfo& target, const PrecisionOptions& options) {
  const bool has_int8_class =
      std::ranges::any_of(options.by_class, [](const auto& entry) { return entry.second == Precision::int8; });
  return has_int8_class ? Precision::int8 : options.usual.value_or(target.precisions.at(0));
}

bool quantizes(const TargetInfo& target, const PrecisionOptions& options) {
  return precision_of(target, options) == Precision::int8;
}

bool is_lossy(const TargetInfo& target, const PrecisionOptions& options) {
  return precision_of(target, options) != Precision::f32;
}

}  // namespace ingot::compiler
