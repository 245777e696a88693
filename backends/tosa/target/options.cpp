#include "backends/tosa/target/options.h"

#include <algorithm>

#include "core/quant/accuracy.h"

namespace ingot::tosa {
namespace {

constexpr std::pair<const char*, Features> kExtensionNames[] = {
    {"int16", kExtInt16}, {"mixed-int16", kExtInt16}, {"int4", kExtInt4}, {"doubleround", kExtDoubleRound}};

Strings extension_names() {
  Strings names;
  for (const auto& [name, feature] : kExtensionNames) names.emplace_back(name);
  return names;
}

Strings npu_names() {
  Strings names;
  for (const Device& device : std::span(kDevices).subspan(1)) names.emplace_back(device.name);
  return names;
}

}  // namespace

std::vector<compiler::TargetOption> options_for(Features profile) {
  constexpr const char* kHeading = "TOSA";
  std::vector<compiler::TargetOption> options{
      {.name = "level", .heading = kHeading, .help = "TOSA's limits on sizes; default: 8k", .choices = {"8k", "none"}},
      {.name = "narrow",
       .heading = kHeading,
       .help = "Compute these in 32 bits even where results may change",
       .choices = {"i64", "f64"},
       .is_list = true},
      {.name = "emit",
       .heading = kHeading,
       .help = "For TOSA: a graph, or a folder for firmware. For native: the form of the code; default: exe",
       .choices = {"graph", "firmware"},
       .default_value = "graph"},
      {.name = "prefix",
       .stage = compiler::TargetOption::Stage::packaging,
       .heading = kHeading,
       .help = "What the C symbols of firmware or a library start with; default: the output's stem",
       .placeholder = "NAME",
       .only_with = {"emit", "firmware"}}};
  if (profile == kProFp) return options;
  options.push_back({.name = "extension",
                     .heading = kHeading,
                     .help = "For tosa-bi: 16 bits for all activations or where needed, 4-bit weights, double rounding",
                     .choices = extension_names(),
                     .is_list = true});
  options.push_back({.name = "npu",
                     .heading = kHeading,
                     .help = "For tosa-bi: use the forms that this device takes and runs fastest",
                     .choices = npu_names()});
  return options;
}

Target rules_for(Features profile, const compiler::TargetSettings& given) {
  Target target{profile, !given.has("level", "none"), Npu::any};
  for (const auto& [name, feature] : kExtensionNames) {
    if (given.has("extension", name)) target.features |= feature;
  }
  for (const Device& device : std::span(kDevices).subspan(1)) {
    if (!given.has("npu", device.name)) continue;
    target.npu = static_cast<Npu>(&device - kDevices);
    target.features |= kExtInt16;
  }
  return target;
}

Settings settings_for(Features profile, const compiler::Job& job) {
  Settings settings{.target = rules_for(profile, job.settings()),
                    .float_type = job.precision() == compiler::Precision::f16 ? DType::f16 : DType::f32,
                    .quantizer = job.quantizer(),
                    .narrows_i64 = job.settings().has("narrow", "i64"),
                    .narrows_f64 = job.settings().has("narrow", "f64"),
                    .widens_all = job.settings().has("extension", "int16"),
                    .least_snr = job.min_snr().value_or(quant::kUsualLeastSnr)};
  settings.may_widen = settings.target.has(kExtInt16);
  if (std::ranges::count(settings.quantizer.overrides, true, &quant::Override::widens_result) > 0)
    settings.target.features |= kExtInt16;
  // TOSA has no product of 16 by 4 bits.
  if (settings.target.has(kExtInt4) && !settings.widens_all) settings.quantizer.weight_bits = 4;
  return settings;
}

}  // namespace ingot::tosa
