#include "core/compiler/contract.h"

#include "core/support/fail.h"

namespace ingot::compiler {

Ints TensorEntry::fixed_shape() const {
  Ints sizes;
  for (const Size& size : shape) {
    if (!std::holds_alternative<int64_t>(size)) invalid("its contract is damaged: {} has no fixed size", display(name));
    sizes.push_back(std::get<int64_t>(size));
  }
  return sizes;
}

std::string Contract::hash(std::string_view kind) const {
  for (const auto& [name, value] : hashes) {
    if (name == kind) return value;
  }
  return "";
}

Tensors unpack_outputs(const Tensor& packed, const PortEntries& outputs) {
  Tensors tensors;
  for (const PortEntry& port : outputs) {
    const Ints shape = port.physical.fixed_shape();
    const int64_t offset = port.physical.offset.value_or(-1);
    if (offset < 0 || offset > packed.count() - element_count(shape))
      invalid("its contract has an output outside the packed tensor");
    tensors.push_back(packed.strided(shape, dense_strides(shape), offset));
  }
  return tensors;
}

void mark_packed(PortEntries& outputs) {
  int64_t offset = 0;
  for (PortEntry& port : outputs) {
    port.physical.name = route::kPackedName;
    port.physical.offset = offset;
    offset += element_count(port.physical.fixed_shape());
  }
}

}  // namespace ingot::compiler
