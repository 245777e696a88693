// The inputs of a run: making up those that are missing, and checking those that are given.
#pragma once

#include "core/base/named_tensors.h"
#include "core/compiler/contract.h"
#include "core/compiler/program.h"

namespace ingot::compiler {

/// The size that made-up inputs have along this axis.
int64_t made_up_size(const Signature& signature, const Signature::Axis& axis);

/// A tensor for each input. Those that `given` lacks have sizes that go with the others, and that the program accepts.
Tensors with_made_up_inputs(const NamedTensors& given, Program& program, const Contract& contract);

/// A quantized model itself refuses an input far outside its range. This refuses the opposite slip, as when only the
/// samples were scaled by 255: a whole tensor within two 8-bit steps, which would become all but constant.
void refuse_collapsing(const Tensor& tensor, const std::string& name, const Contract& contract);

}  // namespace ingot::compiler
