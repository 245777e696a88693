// What firmware adds to the C API of a compiled model.
#pragma once

#include "backends/native/native.h"
#include "core/compiler/contract.h"

namespace ingot::tosa {

native::SourceAdditions firmware_api(const std::string& prefix, const compiler::Contract& contract);

}  // namespace ingot::tosa
