#include "backends/native/native.h"
#include "backends/tape/tape.h"
#include "cli/contract.h"
#include "cli/driver.h"
#include "cli/flags.h"
#include "cli/quantizer.h"
#include "cli/tosa_file.h"
#include "cli/tosa_target.h"
#include "core/base/file.h"
#include "core/support/fail.h"
#include "core/support/text.h"

namespace ingot::cli {
namespace {

Json contract_of(const InspectFlags& flags) {
  const FileKind kind = kind_of(flags.path);
  check_target_flags(flags.target, flags.target_flags);
  if (kind == FileKind::tosa && (flags.target.empty() || is_tosa(flags.target))) {
    refuse_model_flags(flags.model, flags.path);
    if (!flags.target.empty()) require_valid_tosa(flags.path, tosa_settings(flags.target, flags.target_flags).target);
    return tosa_contract(flags.path);
  }
  if (kind == FileKind::tape || kind == FileKind::native) {
    refuse_model_flags(flags.model, flags.path);
    if (!flags.target.empty()) invalid("{} is compiled already; --target is for models", flags.path);
    return parse_contract(flags.path, kind == FileKind::tape
                                          ? tape::load(flags.path).contract
                                          : native::embedded_contract(MappedFile(flags.path).bytes()).value_or(""));
  }
  ImportOptions options = import_options(flags.model);
  options.static_shapes = is_tosa(flags.target);
  const Imported imported = import_model(flags.path, options, flags.model.weights);
  Json contract = model_contract(
      flags.path, imported, options,
      flags.target + (flags.target == "native" ? name_of(cpu::host_isa()) : "") + fingerprint(flags.target_flags));
  PassManager passes;
  if (is_tosa(flags.target)) {
    in_context(flags.path, [&] { add_tosa_obstacles(contract, flags, imported.module); });
  } else if (!flags.target.empty()) {
    add_cpu_plan(contract, flags.target, compile_for_cpu(flags.path, imported.module, passes).plan);
  }
  return contract;
}

std::string plain(const Json& value) { return value.is_string() ? display(value.get<std::string>()) : value.dump(); }

std::string port_text(const Json& port) {
  Strings sizes;
  for (const Json& size : port.at("shape")) sizes.push_back(size.is_string() ? size.get<std::string>() : size.dump());
  std::string text = fmt::format("{}[{}]", plain(port.at("dtype")), join(sizes));
  for (const char* key : {"perm", "scale", "zero_point"}) {
    if (port.contains(key)) text += fmt::format(" {} {}", key, port[key].dump());
  }
  return text;
}

std::string summary(const Json& contract) {
  std::string text;
  const auto row = [&](std::string_view label, const std::string& value) {
    text += fmt::format("{:<18} {}\n", label, value);
  };
  row("model", plain(contract.at("model")));
  if (!contract.at("target").is_null()) row("target", plain(contract["target"]));
  for (const auto& [label, key] : {std::pair("input", "inputs"), std::pair("output", "outputs")}) {
    for (const Json& port : contract.at(key)) {
      const std::string stored = port_text(port.at("physical"));
      row(label, fmt::format("{}: {}{}", plain(port.at("name")), port_text(port),
                             stored == port_text(port) ? "" : ", stored as " + stored));
    }
  }
  const Json dims = contract.value("dims", Json::object());
  for (const auto& [name, bounds] : dims.items())
    row("dim", fmt::format("{} = {}..{}", display(name), bounds.at("min").dump(), bounds.at("max").dump()));
  for (const auto& [name, value] : contract.at("stats").items()) {
    Strings counts;
    if (value.is_object()) {
      for (const auto& [kind, count] : value.items()) counts.push_back(count.dump() + " " + kind);
    }
    row(name, value.is_object()                                      ? join(counts)
              : name.starts_with("arena") || name.ends_with("bytes") ? byte_text(value.get<int64_t>())
                                                                     : plain(value));
  }
  for (const auto& [name, hash] : contract.at("hashes").items()) row(name + " hash", plain(hash));
  for (const Json& warning : contract.at("warnings"))
    row("warning", warning.value("message", "") + "; " + warning.value("hint", ""));
  if (!contract.contains("obstacles")) return text;
  if (contract["obstacles"].empty()) row("lowering", "every node can be lowered");
  for (const Json& each : contract["obstacles"])
    row("cannot lower", plain(each.at("node")) + ": " + each.value("reason", ""));
  if (contract.contains("cut")) {
    Strings names;
    for (const Json& name : contract["cut"]) names.push_back(plain(name));
    row("cut", names.empty() ? "nothing is computed before these nodes" : "--outputs " + join(names, ","));
  }
  return text;
}

}  // namespace

Status inspect(const InspectFlags& flags) {
  const Json contract = contract_of(flags);
  try {
    fmt::print("{}", flags.json ? to_text(contract) : summary(contract));
  } catch (const Json::exception&) {
    invalid("{}: its contract is damaged", flags.path);
  }
  return contract.contains("cut") ? Status::unsupported : Status::done;
}

}  // namespace ingot::cli
