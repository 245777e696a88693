#include "cli/report/page.h"

#include <nlohmann/json.hpp>

namespace ingot::cli {
namespace {

std::string page_with(compiler::Json data) {
  constexpr std::string_view kPlace = "DATA GOES HERE";
  std::string page =
#include "page.inc"
      ;
  // A page is made to be passed on, and these hold the paths of its maker's files.
  data["contract"].erase("origins");
  // Without a `<`, no name can end the script or open a comment. The page's code writes names only as text.
  std::string text;
  for (const char letter : compiler::compact_text(data)) text += letter == '<' ? "\\u003c" : std::string(1, letter);
  return page.replace(page.find(kPlace), kPlace.size(), text);
}

}  // namespace

std::string inspection_page(const ContractReport& contract, const compiler::PlanReport& plan,
                            const std::optional<compiler::MachineRates>& rates) {
  compiler::Json data{{"contract", as_json(contract)}, {"plan", as_json(plan)}};
  if (rates) data["roofline"] = as_json(*rates);
  return page_with(data);
}

std::string profile_page(const ContractReport& contract, const ProfileReport& profile) {
  return page_with({{"contract", as_json(contract)},
                    {"plan", as_json(profile.profile.plan)},
                    {"roofline", as_json(profile.profile.rates)},
                    {"profile", as_json(profile)}});
}

}  // namespace ingot::cli
