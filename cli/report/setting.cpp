#include "cli/report/setting.h"

#include <algorithm>
#include <filesystem>

namespace ingot::cli {

bool was_typed(const std::vector<Setting>& settings, std::string_view name) {
  return std::ranges::any_of(settings,
                             [&](const Setting& each) { return each.name == name && each.origin == kCommandLine; });
}

compiler::Entries<std::string> recorded_settings(const std::vector<Setting>& settings) {
  compiler::Entries<std::string> entries;
  for (const Setting& setting : settings) {
    if (!setting.describes_artifact) continue;
    const std::filesystem::path path = std::filesystem::path(setting.value).lexically_normal();
    const std::string value =
        !setting.is_path ? setting.value : (path.has_filename() ? path : path.parent_path()).filename().string();
    // The values of one flag follow each other.
    if (!entries.empty() && entries.back().first == setting.name) {
      entries.back().second += " " + value;
    } else {
      entries.emplace_back(setting.name, value);
    }
  }
  return entries;
}

}  // namespace ingot::cli
