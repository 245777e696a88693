// The enums that a plan holds. Tapes store their values by name, so values may be added and reordered, but not renamed.
#pragma once

#include <span>
#include <string_view>
#include <vector>

namespace ingot::cpu {

struct EnumInfo {
  std::string_view name;
  /// The name of each value, by its number.
  std::vector<std::string_view> values;
};

std::span<const EnumInfo> plan_enums();

}  // namespace ingot::cpu
