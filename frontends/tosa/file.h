// A TOSA file with its contract, which lies beside it.
#pragma once

#include "core/base/file.h"
#include "core/compiler/contract.h"
#include "core/ir/import.h"
#include "core/tosa/graph.h"
#include "core/tosa/port.h"

namespace ingot::tosa {

std::string contract_path(const std::string& graph_path);
/// What a contract records as the hash of its graph.
std::string graph_hash(std::string_view bytes);

class GraphFile {
 public:
  /// Refuses a contract that does not fit the graph.
  explicit GraphFile(std::string path);

  [[nodiscard]] std::string_view bytes() const { return file_->bytes(); }
  [[nodiscard]] const Blocks& blocks() const { return blocks_; }
  /// Nothing, and an empty text, if no contract lies beside it.
  [[nodiscard]] const std::optional<compiler::Contract>& contract() const { return contract_; }
  [[nodiscard]] const std::string& contract_text() const { return contract_text_; }

  /// Whether one of these inputs has the type of the graph's tensor, where that of the source model is another.
  [[nodiscard]] bool is_fed_directly(const NamedTensors& inputs) const;
  /// `with_ports`, which needs a contract, makes the module take and give the source model's tensors.
  [[nodiscard]] Imported import(bool with_ports) const;

 private:
  void read_ports(const compiler::Contract& contract);

  std::string path_;
  std::shared_ptr<MappedFile> file_;
  Blocks blocks_;
  std::string contract_text_;
  std::optional<compiler::Contract> contract_;
  /// With an output for each of the contract's, where the file packs them.
  Blocks unpacked_;
  Ports ports_;
};

}  // namespace ingot::tosa
