#pragma once

#include <map>
#include <string_view>
#include <vector>

namespace ingot::tape {

namespace fb {
struct Tape;
}

using Names = std::vector<std::string_view>;

/// What the numbers in one tape stand for. Each is an index into one of these lists.
struct Legend {
  struct Kernel {
    std::string_view name;
    Names fields, operands;
  };

  std::vector<Kernel> kernels;
  /// The values of each enum in backends/cpu/plan/enums.cpp, by its name.
  std::map<std::string_view, Names> enums;
  /// For each buffer, an index into the enum "layout".
  std::vector<int> layouts;
};

/// The migration from format 1, whose files have no legend of their own.
Legend legend_of_format1(const fb::Tape& tape);

}  // namespace ingot::tape
