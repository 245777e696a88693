#include "core/ir/module.h"

#include "core/ir/builtin_ops.h"
#include "core/ir/printer.h"
#include "core/support/hash.h"

namespace ingot {

BindingPtr Binding::of(const Tensor& tensor) {
  return std::make_shared<Binding>(Binding{type_of(tensor), [tensor] { return tensor; }});
}

BindingPtr converted(const BindingPtr& weight, DType dtype) {
  if (weight->type.dtype == dtype) return weight;
  const auto load = [weight, dtype] {
    const Tensor source = weight->load();
    Tensor result(dtype, source.shape());
    for (int64_t i = 0; i < source.count(); ++i) result.set_real(i, source.real(i));
    return result;
  };
  return std::make_shared<Binding>(Binding{{dtype, weight->type.shape}, load, weight->pending_ops + 1});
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
