// The rules of TOSA 1.0, and the narrower ones of some NPUs.
#pragma once

#include "core/tosa/device.h"
#include "core/tosa/graph.h"

namespace ingot::tosa {

/// A set of profiles and extensions.
using Features = uint32_t;
inline constexpr Features kProInt = 1, kProFp = 2, kExtInt16 = 4, kExtInt4 = 8, kExtDoubleRound = 16,
                          kExtInexactRound = 32, kExtBf16 = 64, kExtFp8E4M3 = 128, kExtFp8E5M2 = 256, kExtFft = 512,
                          kExtControlFlow = 1024, kExtDynamic = 2048, kAllFeatures = 4095;
/// "PRO-INT", "EXT-INT16", …
std::vector<std::string> feature_names(Features features);

/// What a graph may use.
struct Target {
  Features features = kProInt;
  bool level_8k = true;
  Npu npu = Npu::any;

  [[nodiscard]] bool has(Features feature) const { return (features & feature) != 0; }
  [[nodiscard]] const Device& device() const { return kDevices[static_cast<int>(npu)]; }
};

inline constexpr int64_t kLevelRank = 6, kLevelListSize = 64;

enum class RuleClass { structure, type, rank, attribute, shape, profile, extension, level, npu };

struct Violation {
  RuleClass rule;
  std::string message;
  std::string tensor = {};
  std::string source = {};

  /// "tensor t3 (from node conv1): …"
  [[nodiscard]] std::string text() const;
};

/// The first rule that each operator breaks.
std::vector<Violation> validate(const Blocks& blocks, const Target& target);
/// The profiles and extensions that a valid graph needs.
Features features_used(const Blocks& blocks);

}  // namespace ingot::tosa
