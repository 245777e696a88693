// Sequences and optionals, as a model's inputs and outputs. A compiled model has only tensors, so it takes and gives
// each as several:
//
//   NAME[present]  bool[]          only of an optional sequence
//   NAME[shapes]   i64[count, 16]  a row for each tensor, filled up with -1; `NAME[shape]` of an optional tensor
//   NAME[values]   T[elements]     the tensors' elements, one tensor after another
#pragma once

#include <optional>

#include "core/base/tensor.h"

namespace ingot {

/// With neither flag, it is a plain tensor.
struct Container {
  bool is_sequence = false;
  bool is_optional = false;

  [[nodiscard]] bool is_tensor() const { return !is_sequence && !is_optional; }
  [[nodiscard]] bool has_presence_flag() const { return is_sequence && is_optional; }
  [[nodiscard]] std::vector<std::string> port_names(const std::string& name) const;
};

struct Contents {
  /// False for an empty optional.
  bool is_present = false;
  Tensors elements = {};
};

/// The ports that make up one of the model's own inputs or outputs.
struct PortGroup {
  std::string name;
  Container container;
  size_t first, count;
};
std::vector<PortGroup> group_ports(const std::vector<std::string>& names);

/// The tensors for a container's ports.
Tensors to_ports(Container container, const Contents& contents, DType dtype);
/// The reverse, from the tensors of all ports.
Contents contents_of(const PortGroup& group, const Tensors& ports);

/// Of an ONNX SequenceProto or OptionalProto; nothing if the bytes are neither.
std::optional<Contents> parse_container_proto(std::string_view bytes, const std::shared_ptr<const void>& owner);
std::string to_container_proto(Container container, const Contents& contents, std::string_view name);

}  // namespace ingot
