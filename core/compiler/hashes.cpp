#include "core/compiler/hashes.h"

#include <fmt/format.h>

#include "core/compiler/applicability.h"
#include "core/compiler/contract_json.h"
#include "core/support/hash.h"

namespace ingot::compiler {
namespace {

/// An option adds nothing while it has its default, so that a new option changes no hash.
class OptionsHasher {
 public:
  void add_import(const ImportOptions& import) {
    for (const auto& [name, bounds] : import.dims) put("dim {}={}..{}", name, bounds.min, bounds.max);
    for (const auto& [name, shape] : import.input_shapes) put("shape {}={}", name, to_text(shape));
    for (const auto& [name, tensor] : import.constants) hasher_.add("const " + name).add(tensor.bytes());
    for (const std::string& name : import.outputs) put("output {}", name);
    if (import.context != 0) put("context {}", import.context);
    for (const std::string& state : import.kept_states) put("keep-state {}", state);
    if (import.cache_type) put("kv-cache {}", name_of(*import.cache_type));
  }

  void add_target(const Target& target, const TargetSettings& settings, const std::string& isa) {
    put("target {} {}", target.info().name, isa);
    for (const auto& [name, values] : settings.values) {
      const TargetOption* option = declared_option(target, name);
      if (option == nullptr || !option->describes_artifact) continue;
      for (const std::string& value : std::set(values.begin(), values.end())) {
        if (value != option->default_value) put("{} {}", name, value);
      }
    }
  }

  void add_precisions(const PrecisionOptions& precision, const TargetInfo& target) {
    if (precision.usual && precision.usual != target.precisions.at(0)) put("precision {}", name_of(*precision.usual));
    for (const auto& [kind, own] : precision.by_class) put("precision {}={}", name_of(kind), name_of(own));
  }

  void add_passes(const PassOptions& passes) {
    if (passes.fusion != Fusion::full) put("fusion {}", name_of(passes.fusion));
    for (const std::string& name : passes.disabled) put("without {}", name);
  }

  void add_samples(const SampleOptions& samples, const route::ImageRequest& image) {
    if (!samples.path.empty() || samples.is_synthetic) put("samples {}", samples.is_synthetic ? "synthetic" : "given");
    if (samples.min_snr) put("min-snr {}", *samples.min_snr);
    for (const std::string& state : samples.states) put("state {}", state);
    if (!image.mean.empty()) put("mean {}", fmt::join(image.mean, ","));
    if (!image.deviation.empty()) put("deviation {}", fmt::join(image.deviation, ","));
  }

  void add_quantizer(const quant::Options& quantizer) {
    const quant::Options usual;
    if (quantizer.method) put("ranges {}", name_of(*quantizer.method));
    if (quantizer.percentile != usual.percentile) put("percentile {}", quantizer.percentile);
    if (!quantizer.equalize) put("no-equalize");
    if (!quantizer.smooth) put("no-smooth");
    if (!quantizer.correct_bias) put("no-bias-correction");
    if (!quantizer.adapt_rounding) put("no-adaptive-rounding");
    if (!quantizer.search) put("no-search");
    for (const quant::Override& rule : quantizer.overrides) put("override {}", join(rule.texts()));
  }

  void add_route(const route::Request& request, const RouteOptions& options) {
    if (request != route::Request()) put("route {}", compact_text(request));
    if (options.infer_only) put("infer-only");
    if (options.pack_outputs) put("pack-outputs");
  }

  [[nodiscard]] std::string hex() const { return hasher_.hex(); }

 private:
  template <class... Args>
  void put(fmt::format_string<Args...> format, Args&&... args) {
    hasher_.add(fmt::format(format, std::forward<Args>(args)...));
  }

  Hasher hasher_;
};

}  // namespace

void add_hashes(Contract& contract, const Source& source, const Options& options, const Registry& registry) {
  const Target& target = registry.target(options.target);
  OptionsHasher hasher;
  hasher.add_import(source.import_options);
  if (!options.target.empty()) hasher.add_target(target, options.target_settings, contract.isa);
  hasher.add_precisions(options.precision, target.info());
  hasher.add_passes(options.passes.resolved());
  hasher.add_samples(options.samples, options.route.request.image);
  hasher.add_quantizer(options.quantizer.resolved());
  hasher.add_route(source.request, options.route);

  const Module& module = source.imported.module;
  contract.hashes.insert(
      contract.hashes.end(),
      {{"program", program_hash(module)}, {"weights", weights_hash(module)}, {"options", hasher.hex()}});
}

}  // namespace ingot::compiler
