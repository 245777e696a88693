#include "cli/golden_case.h"

#include <algorithm>

#include "cli/flags.h"
#include "core/support/fail.h"
#include "frontends/json/document.h"

namespace ingot::cli {
namespace {

namespace fs = std::filesystem;

constexpr int kCaseFormat = 1;
/// The default tolerances of lower precisions, as shares of a tensor's range.
constexpr double kInt8Error = 0.05, kHalfError = 0.02;

std::vector<fs::path> sorted_folders_in(const fs::path& folder) {
  std::vector<fs::path> folders;
  std::ranges::copy_if(fs::directory_iterator(folder), std::back_inserter(folders),
                       [](const auto& entry) { return entry.is_directory(); });
  std::ranges::sort(folders);
  return folders;
}

void collect_cases(const fs::path& folder, std::vector<GoldenCase>& cases) {
  std::vector<fs::path> inner = sorted_folders_in(folder);
  for (const char* name : {"model.onnx", "model.gguf", "model.tosa", "model.json"}) {
    if (!fs::exists(folder / name)) continue;
    std::erase_if(inner, [](const fs::path& each) { return !each.filename().string().starts_with("test_data_set"); });
    cases.push_back({folder, folder / name, inner});
    return;
  }
  for (const fs::path& each : inner) collect_cases(each, cases);
}

/// Where an entry gives any of the three tolerances, the others are zero.
void read_rules(const json::Item& entry, CaseRules& rules) {
  if (const json::Item* reason = entry.find("skip")) {
    if (reason->text().empty()) reason->expected("the reason");
    rules.skip = reason->text();
  }
  const auto number = [&](const char* key) {
    const json::Item* item = entry.find(key);
    if (item != nullptr && item->real() < 0) item->expected("a number that is not negative");
    return item != nullptr ? item->real() : 0;
  };
  if (entry.find("atol") != nullptr || entry.find("rtol") != nullptr || entry.find("of-range") != nullptr)
    rules.tolerance = {number("atol"), number("rtol"), number("of-range")};
}

}  // namespace

std::vector<GoldenCase> find_cases(const fs::path& folder) {
  std::vector<GoldenCase> cases;
  collect_cases(folder, cases);
  if (cases.empty())
    invalid("{}: no case is here; a case is a folder with model.onnx, .gguf, .json or .tosa, and test_data_set_N",
            folder.string());
  return cases;
}

std::string precision_of(const BuildFlags& flags) {
  return quantizes(flags) ? "int8" : flags.target_flags.precision.empty() ? "f32" : flags.target_flags.precision;
}

CaseRules rules_of(const GoldenCase& golden, const BuildFlags& flags) {
  const fs::path path = golden.folder / "case.json";
  const json::Item root = fs::exists(path) ? json::parse_file(path) : json::parse("{}", path);
  json::check_format(root, kCaseFormat, "case");
  const Strings own{"atol", "rtol", "of-range", "skip"};
  Strings keys{"$schema", "format", "description", "f32",     "f16",  "bf16",     "int8",
               "tape",    "native", "tosa-bi",     "tosa-fp", "json", "reference"};
  keys.insert(keys.end(), own.begin(), own.end());
  root.allow_only(keys);
  for (const json::Item& entry : root.members()) {
    if (entry.is(json::Item::Kind::object)) entry.allow_only(own);
  }
  CaseRules rules;
  read_rules(root, rules);
  const std::string precision = precision_of(flags);
  if (precision != "f32")
    rules.tolerance.of_range = std::max(rules.tolerance.of_range, precision == "int8" ? kInt8Error : kHalfError);
  for (const std::string& key : {precision, flags.target}) {
    if (const json::Item* entry = root.find(key)) read_rules(*entry, rules);
  }
  return rules;
}

}  // namespace ingot::cli
