#include "cli/report/junit.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/json/document.h"

namespace ingot::cli {
namespace {

using workbench::CaseResult;

std::string attribute(const std::string& raw) {
  std::string text;
  // The way through JSON replaces bytes that are not UTF-8.
  const json::Item valid = json::parse(json::quoted(raw), "");
  for (const char letter : valid.text()) {
    const bool is_control = static_cast<unsigned char>(letter) < ' ' && letter != '\n';
    const bool is_markup = std::string_view("<>&\"\n").find(letter) != std::string_view::npos;
    text += is_markup ? fmt::format("&#{};", int{letter}) : std::string(1, is_control ? '?' : letter);
  }
  return '"' + text + '"';
}

const char* element_of(const CaseResult& result) {
  return result.is_skipped()                     ? "skipped"
         : result.status == Status::check_failed ? "failure"
         : result.status != Status::done         ? "error"
                                                 : "";
}

}  // namespace

std::string junit_report(const std::string& suite, const std::vector<CaseResult>& results) {
  std::string cases;
  double seconds = 0;
  for (const CaseResult& result : results) {
    const std::string_view element = element_of(result);
    cases += fmt::format("    <testcase classname={} name={} time=\"{:.3f}\">{}</testcase>\n", attribute(suite),
                         attribute(result.name), result.seconds,
                         element.empty() ? "" : fmt::format("<{} message={}/>", element, attribute(result.message)));
    seconds += result.seconds;
  }
  const auto count = [&](std::string_view element) { return std::ranges::count(results, element, element_of); };
  return fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name={} tests="{}" failures="{}" errors="{}" skipped="{}" time="{:.3f}">
{}  </testsuite>
</testsuites>
)",
                     attribute(suite), results.size(), count("failure"), count("error"), count("skipped"), seconds,
                     cases);
}

}  // namespace ingot::cli
