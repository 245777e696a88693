#include "core/compiler/program.h"

#include <algorithm>

#include "core/support/fail.h"

namespace ingot::compiler {

Strings Signature::input_names() const {
  Strings names;
  for (const Input& input : inputs) names.push_back(input.name);
  return names;
}

Tensors Signature::match(const NamedTensors& given) const {
  std::vector<DType> dtypes;
  for (const Input& input : inputs) dtypes.push_back(input.dtype);
  return match_inputs(given, input_names(), dtypes);
}

Signature signature_of(const Module& module) {
  Signature signature{.output_names = module.output_names};
  for (size_t i = 0; i < module.input_names.size(); ++i) {
    const Type& type = module.program->inputs[i].type;
    Signature::Input input{module.input_names[i], type.dtype};
    for (const Dim& dim : type.shape) input.shape.push_back({dim.is_static() ? "" : dim.text(), dim.bounds()});
    signature.inputs.push_back(input);
  }
  return signature;
}

double Profile::percentile(size_t percent) const {
  return latencies[std::min(latencies.size() * percent / 100, latencies.size() - 1)];
}

std::vector<SizeChoice> Program::valid_sizes(const SizeChoice& wished, const SizeChoice& /*fixed*/) const {
  return {wished};
}

Profile Program::profile(const Tensors& /*inputs*/, const ProfileOptions& /*options*/) {
  unsupported("its target cannot time its instructions");
}

}  // namespace ingot::compiler
