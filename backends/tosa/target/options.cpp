#include "backends/tosa/target/options.h"

namespace ingot::tosa {
namespace {

constexpr std::pair<const char*, Features> kExtensionNames[] = {
    {"int16", kExtInt16}, {"int4", kExtInt4}, {"doubleround", kExtDoubleRound}};
constexpr std::pair<const char*, Npu> kNpuNames[] = {{"ethos-u55", Npu::ethos_u55}, {"ethos-u85", Npu::ethos_u85}};

template <class Table>
Strings names_in(const Table& table) {
  Strings names;
  for (const auto& [name, value] : table) names.emplace_back(name);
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
       .is_list = true}};
  if (profile == kProFp) return options;
  options.push_back({.name = "extension",
                     .heading = kHeading,
                     .help = "For tosa-bi: 16-bit activations, 4-bit weights, double rounding",
                     .choices = names_in(kExtensionNames),
                     .is_list = true});
  options.push_back({.name = "npu",
                     .heading = kHeading,
                     .help = "For tosa-bi: keep to what this device takes",
                     .choices = names_in(kNpuNames)});
  return options;
}

Target rules_for(Features profile, const compiler::TargetSettings& given) {
  Target target{profile, !given.has("level", "none"), Npu::any};
  for (const auto& [name, feature] : kExtensionNames) {
    if (given.has("extension", name)) target.features |= feature;
  }
  for (const auto& [name, npu] : kNpuNames) {
    if (given.has("npu", name)) target.npu = npu;
  }
  return target;
}

Settings settings_for(Features profile, const compiler::Job& job) {
  Settings settings{.target = rules_for(profile, job.settings()),
                    .float_type = job.precision() == compiler::Precision::f16 ? DType::f16 : DType::f32,
                    .quantizer = job.quantizer(),
                    .narrows_i64 = job.settings().has("narrow", "i64"),
                    .narrows_f64 = job.settings().has("narrow", "f64")};
  // TOSA has no product of 16 by 4 bits.
  if (settings.target.has(kExtInt4) && !settings.target.has(kExtInt16)) settings.quantizer.weight_bits = 4;
  return settings;
}

}  // namespace ingot::tosa
