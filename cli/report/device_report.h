// An NPU's estimate, as JSON and as a table.
#pragma once

#include "core/compiler/contract_json.h"
#include "core/compiler/plan_view.h"

namespace ingot::cli {

compiler::Json as_json(const compiler::DeviceEstimate& estimate);
std::string device_table(const compiler::DeviceEstimate& estimate);

}  // namespace ingot::cli
