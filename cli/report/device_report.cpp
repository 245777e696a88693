#include "cli/report/device_report.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

namespace ingot::cli {

compiler::Json as_json(const compiler::DeviceEstimate& estimate) {
  compiler::Json nodes = compiler::Json::array();
  for (const auto& [name, cycles, sram_bytes] : estimate.nodes)
    nodes.push_back({{"node", name}, {"cycles", cycles}, {"sram_bytes", sram_bytes}});
  return {
      {"system", estimate.system}, {"cycles", estimate.cycles}, {"sram_bytes", estimate.sram_bytes}, {"nodes", nodes}};
}

std::string device_table(const compiler::DeviceEstimate& estimate) {
  std::string text =
      fmt::format("\nOn the NPU, Vela expects {} cycles and {} of SRAM ({})\n{:>12} {:>6} {:>10}  {}\n",
                  estimate.cycles, byte_text(estimate.sram_bytes), estimate.system, "cycles", "share", "SRAM", "node");
  for (const auto& [name, cycles, sram_bytes] : estimate.nodes) {
    const double share = 100 * static_cast<double>(cycles) / static_cast<double>(std::max<int64_t>(estimate.cycles, 1));
    text += fmt::format("{:>12} {:>5.1f}% {:>10}  {}\n", cycles, share, byte_text(sram_bytes), display(name));
  }
  return text;
}

}  // namespace ingot::cli
