#include "core/workbench/golden_case.h"

#include <algorithm>
#include <map>

#include "core/json/document.h"
#include "core/support/fail.h"
#include "core/support/numbers.h"
#include "core/support/text.h"

namespace ingot::workbench {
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

bool is_data_set(const fs::path& folder) { return lower_case(folder.filename()).starts_with("test_data_set"); }

/// What a case's model may be called. If several exist, the first counts.
Strings model_names(const compiler::Registry& registry) {
  Strings names;
  for (const auto& frontend : registry.frontends()) names.push_back("model." + frontend->info().name);
  return names;
}

void collect_cases(const fs::path& folder, const Strings& models, bool is_inside_a_case,
                   std::vector<GoldenCase>& cases) {
  const std::vector<fs::path> inner = sorted_folders_in(folder);
  GoldenCase found{folder};
  std::ranges::copy_if(inner, std::back_inserter(found.data_sets), is_data_set);
  for (const std::string& name : models) {
    if (found.model.empty() && fs::exists(folder / name)) found.model = folder / name;
  }
  // A case may keep other models in folders of its own.
  const bool is_case = !found.data_sets.empty() || fs::exists(folder / "case.json") ||
                       fs::exists(folder / "expected.ir") || (!found.model.empty() && !is_inside_a_case);
  if (is_case) cases.push_back(found);
  for (const fs::path& each : inner) {
    if (!is_data_set(each)) collect_cases(each, models, is_inside_a_case || is_case, cases);
  }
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

std::vector<GoldenCase> find_cases(const fs::path& folder, const compiler::Registry& registry) {
  std::vector<GoldenCase> cases;
  collect_cases(folder, model_names(registry), false, cases);
  if (cases.empty())
    invalid("{}: no case is here; a case is a folder with {}, and test_data_set_N", folder.string(),
            enumerated(model_names(registry), "or"));
  return cases;
}

void require_complete(const GoldenCase& golden, const compiler::Registry& registry) {
  if (golden.model.empty()) {
    Strings others;
    for (const fs::directory_entry& entry : fs::directory_iterator(golden.folder)) {
      const std::string name = entry.path().filename();
      if (!entry.is_directory() && name != "case.json" && name != "expected.ir")
        others.push_back(display(name) + (entry.exists() ? "" : " (a broken link)"));
    }
    std::ranges::sort(others);
    invalid("it has no {}{}", enumerated(model_names(registry), "or"),
            others.empty() ? "" : "; it has " + join(others));
  }
  if (golden.data_sets.empty()) invalid("it has no test_data_set_N folder");
}

Strings files_of(const GoldenCase& golden) {
  Strings files{golden.model, golden.folder / "case.json", golden.folder / "expected.ir"};
  for (const fs::path& folder : golden.data_sets) {
    for (const fs::directory_entry& entry : fs::directory_iterator(folder)) files.push_back(entry.path());
  }
  return files;
}

std::vector<fs::path> numbered_files(const fs::path& data_set, const std::string& kind) {
  std::map<size_t, fs::path> by_number;
  for (const fs::directory_entry& entry : fs::directory_iterator(data_set)) {
    const std::string stem = lower_case(entry.path().stem());
    const std::string extension = lower_case(entry.path().extension());
    if (!stem.starts_with(kind + "_") || (extension != ".pb" && extension != ".npy")) continue;
    const std::optional<size_t> number = parse_number<size_t>(stem.substr(kind.size() + 1));
    if (number && !by_number.emplace(*number, entry.path()).second) {
      const auto [first, second] =
          std::minmax({by_number[*number].filename().string(), entry.path().filename().string()});
      invalid("it has both {} and {}; remove one", first, second);
    }
  }
  std::vector<fs::path> files;
  for (const auto& [number, path] : by_number) {
    if (number != files.size()) invalid("it has {}, and no {}_{}", path.filename().string(), kind, files.size());
    files.push_back(path);
  }
  return files;
}

CaseRules rules_of(const GoldenCase& golden, const std::string& target, compiler::Precision precision,
                   const compiler::Registry& registry) {
  using enum compiler::Precision;
  const fs::path path = golden.folder / "case.json";
  const json::Item root = fs::exists(path) ? json::parse_file(path) : json::parse("{}", path);
  json::check_format(root, kCaseFormat, "case");
  const Strings own{"atol", "rtol", "of-range", "skip"};
  Strings keys{"$schema", "format", "description"};
  const Strings targets = registry.targets_where([](const compiler::Target&) { return true; });
  for (const Strings& more : {compiler::names_of({f32, f16, bf16, int8}), targets, own})
    keys.insert(keys.end(), more.begin(), more.end());
  root.allow_only(keys);
  for (const json::Item& entry : root.members()) {
    if (entry.is(json::Item::Kind::object)) entry.allow_only(own);
  }
  CaseRules rules;
  read_rules(root, rules);
  if (precision != f32)
    rules.tolerance.of_range = std::max(rules.tolerance.of_range, precision == int8 ? kInt8Error : kHalfError);
  for (const std::string& key : {std::string(name_of(precision)), target}) {
    if (const json::Item* entry = root.find(key)) read_rules(*entry, rules);
  }
  return rules;
}

}  // namespace ingot::workbench
