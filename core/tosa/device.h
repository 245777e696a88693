// What each NPU can run, and which forms are cheap on it. The back end chooses its lowerings by this table.
// The facts are those of `vela --supported-ops-report`, and of the rules by which Vela 5.2 fuses operators.
#pragma once

#include <cstdint>

namespace ingot::tosa {

enum class Npu { any, ethos_u55, ethos_u65, ethos_u85 };

inline constexpr int64_t kNoLimit = INT32_MAX;

struct Device {
  const char* name = "";
  const char* title = "";

  /// Flags, comparisons, SELECT, GATHER and bitwise operators.
  bool has_logic = true;
  /// MATMUL of 16 bits, REDUCE_MAX of 32, and convolutions with computed weights.
  bool has_wide_operands = true;
  int64_t most_stride = kNoLimit;
  /// Heights and areas of windows.
  int64_t most_kernel_height = kNoLimit, most_kernel_taps = kNoLimit;
  int64_t most_pool_height = kNoLimit, most_padded_average = kNoLimit;
  /// The most channels of a product, terms of a sum, and taps of a pool.
  int64_t most_extent = kNoLimit;

  /// An ADD, SUB or MUL of 8 or 16 bits is one pass with the RESCALEs around it, and so is a product with one RESCALE
  /// after it. Each other operator is a pass of its own, so tensors of 32 bits cost far more time and SRAM.
  bool fuses_rescales = false;

  /// Vela's names for the usual size of the device, and for a system around it.
  const char* accelerator = "";
  const char* system = "";
};

constexpr Device first_generation_ethos(const char* name, const char* title, const char* accelerator,
                                        const char* system) {
  return {.name = name,
          .title = title,
          .has_logic = false,
          .has_wide_operands = false,
          .most_stride = 3,
          .most_kernel_height = 64,
          .most_kernel_taps = 4096,
          .most_pool_height = 256,
          .most_padded_average = 8,
          .most_extent = 65536,
          .fuses_rescales = true,
          .accelerator = accelerator,
          .system = system};
}

/// In the order of Npu.
inline constexpr Device kDevices[] = {
    {},
    first_generation_ethos("ethos-u55", "Ethos-U55", "ethos-u55-128", "Ethos_U55_High_End_Embedded"),
    first_generation_ethos("ethos-u65", "Ethos-U65", "ethos-u65-256", "Ethos_U65_High_End"),
    {.name = "ethos-u85",
     .title = "Ethos-U85",
     .most_extent = 65536,
     .fuses_rescales = true,
     .accelerator = "ethos-u85-256",
     .system = "Ethos_U85_SYS_DRAM_Mid"}};

}  // namespace ingot::tosa
