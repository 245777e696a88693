#include "cli/commands/device_budget.h"

#include "core/support/fail.h"

namespace ingot::cli {

std::optional<compiler::DeviceEstimate> estimate_on_device(const Invocation& call, const DeviceFlags& flags,
                                                           const compiler::PlanView* plan) {
  std::optional<compiler::DeviceEstimate> estimate;
  try {
    if (plan != nullptr) estimate = plan->device_estimate(flags.vela);
  } catch (const Error& error) {
    const std::string message = fmt::format(
        "the NPU's cycles and SRAM are unknown: {}. They come from Vela (pip install ethos-u-vela)", error.what());
    if (flags.has_budget() || flags.vela != DeviceFlags().vela) throw Error(error.status(), message);
    call.console.info(message);
    return std::nullopt;
  }
  for (const char* name : {"max-cycles", "max-sram", "vela"}) {
    if (!estimate && call.is_on_command_line(name)) invalid("--{} is for a graph that is compiled with --npu", name);
  }
  return estimate;
}

bool exceeds_budget(const Invocation& call, const std::optional<compiler::DeviceEstimate>& estimate,
                    const DeviceFlags& flags) {
  if (!estimate) return false;
  const bool is_slow = estimate->cycles > flags.max_cycles.value_or(INT64_MAX);
  const bool is_large = estimate->sram_bytes > flags.max_sram.value_or(INT64_MAX);
  if (is_slow)
    call.console.error(fmt::format("Vela expects {} cycles, and --max-cycles allows {}", estimate->cycles,
                                   flags.max_cycles.value_or(0)));
  if (is_large)
    call.console.error(fmt::format("Vela needs {} bytes of SRAM, and --max-sram allows {}", estimate->sram_bytes,
                                   flags.max_sram.value_or(0)));
  return is_slow || is_large;
}

}  // namespace ingot::cli
