#include "backends/cpu/plan/enums.h"

#include "backends/cpu/kernels/params.h"
#include "backends/cpu/plan/plan.h"

namespace ingot::cpu {
namespace {

std::vector<std::string_view> listed(std::span<const char* const> names) { return {names.begin(), names.end()}; }

template <class Rows>
std::vector<std::string_view> names_in(const Rows& table) {
  std::vector<std::string_view> names;
  for (const auto& row : table) names.emplace_back(row.name);
  return names;
}

}  // namespace

std::span<const EnumInfo> plan_enums() {
  static const EnumInfo enums[] = {
      {"action", listed(kActionNames)},
      {"size_kind", listed(kSizeKindNames)},
      {"layout", listed(kLayoutNames)},
      {"opcode", listed(kOpcodeNames)},
      {"dtype", names_in(kDTypes)},
      {"format", names_in(kBlockFormats)},
      {"zero_masked_rows", listed(kZeroedRowsNames)},
  };
  return enums;
}

}  // namespace ingot::cpu
