#include "core/ir/module.h"

#include "core/ir/builtin_ops.h"
#include "core/ir/printer.h"
#include "core/support/hash.h"

namespace ingot {

BindingPtr Binding::of(const Tensor& tensor) {
  return std::make_shared<Binding>(Binding{type_of(tensor), [tensor] { return tensor; }});
}

BindingPtr Module::binding_of(const Value* value) const {
  const Node* constant = produced_by(value, op::constant);
  return constant != nullptr ? bindings.at(constant->text("name")) : nullptr;
}

std::string program_hash(const Module& module) { return Hasher().add(print(module, Detail::program)).hex(); }

std::string weights_hash(const Module& module) {
  Hasher hasher;
  for (const auto& [name, binding] : module.bindings) {
    hasher.add(name).add(binding->type.text()).add(binding->load().bytes());
  }
  return hasher.hex();
}

}  // namespace ingot
