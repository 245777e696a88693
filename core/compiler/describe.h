// The parts of a contract that follow from the model alone.
#pragma once

#include "core/compiler/contract.h"
#include "core/ir/import.h"

namespace ingot::compiler {

/// What is known of a model before any target is chosen, without the hashes.
Contract describe_model(const std::string& path, const Imported& imported);

/// Replaces the inputs, the outputs and their dimensions.
void set_ports(Contract& contract, const Module& module);

/// Copies ranges and accuracies to the ports of the same name and type.
void keep_figures(const PortEntries& before, PortEntries& after);

}  // namespace ingot::compiler
