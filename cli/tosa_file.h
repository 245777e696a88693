// A TOSA file with its contract, which lies beside it.
#pragma once

#include "cli/contract.h"
#include "core/tosa/port.h"
#include "core/tosa/validate.h"

namespace ingot::cli {

/// The hash that ties a contract to these bytes, and the graph's statistics.
void add_tosa_graph(Json& contract, std::string_view bytes, const tosa::Blocks& blocks);
/// Each port's physical form.
void add_tosa_ports(Json& contract, const tosa::Ports& ports);

/// Both files are complete before either replaces an earlier one.
void write_tosa_file(const std::string& path, std::string_view bytes, const Json& contract);

struct TosaImport {
  Imported imported;
  /// The module takes and gives the graph's own tensors, although the contract describes the source model's.
  bool is_bare;
  /// The contract's entries for the module's inputs, if it has any.
  Json input_entries;
};
/// It is bare if `infer_only` or the contract says so, or if the inputs of the run at hand have the graph's types.
TosaImport import_tosa_file(const std::string& path, const ImportOptions& options, bool infer_only);
/// Null if there is none.
Json contract_beside(const std::string& path);
/// The contract beside the file, or else what the file itself says.
Json tosa_contract(const std::string& path);
/// Lists every operator that breaks a rule of `target`.
void require_valid_tosa(const std::string& path, const tosa::Target& target);

}  // namespace ingot::cli
