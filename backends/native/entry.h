// What surrounds a model's generated code: its binary data, and a main() or a C API.
#pragma once

#include "backends/native/native.h"

namespace ingot::native {

struct Library {
  std::string prefix;
  /// Without it there is no `create`: no operating system, threads or heap.
  bool is_hosted;
};

/// Defines `SYMBOL_weights` and `SYMBOL_contract_text`. `weights_file` is a C++ expression for the file's name, and
/// `checksum` that file's WeightChecksum, without which the model does not start.
std::string binary_data(const std::string& symbol, const std::string& weights_file, uint64_t checksum,
                        const std::string& contract);

/// The generated entry points choose the best of `isas` that the CPU supports.
std::string main_source(const cpu::Plan& plan, const std::vector<cpu::Isa>& isas);
std::string api_source(const Library& library, const std::vector<cpu::Isa>& isas);

/// `more` follows the API's own declarations.
std::string api_header(const Library& library, const cpu::Plan& plan, const std::string& more = "");

/// What the names of a library's macros start with.
std::string macro_prefix(std::string prefix);

}  // namespace ingot::native
