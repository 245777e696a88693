#include "core/text/jinja_rendering.h"

#include "core/base/error.h"

namespace ingot::text::jinja {
namespace {

thread_local Rendering* current_rendering = nullptr;

[[noreturn]] void stop(Status status, std::string_view problem) {
  constexpr size_t kMostShown = 500;
  std::string rest(problem.substr(0, kMostShown));
  // The template's own words must not steer the terminal.
  for (char& byte : rest) byte = static_cast<uint8_t>(byte) < ' ' || byte == 0x7F ? ' ' : byte;
  throw Error(status, "the chat template, line " + std::to_string(current_rendering->line) + ": " +
                          take_whole_characters(rest));
}

}  // namespace

Rendering::Rendering(const Unicode& tables) : unicode(tables) { current_rendering = this; }
Rendering::~Rendering() { current_rendering = nullptr; }
Rendering& Rendering::current() { return *current_rendering; }

void spend(size_t steps) {
  if (steps > static_cast<size_t>(kMaxSteps - current_rendering->steps)) exceed(kMaxSteps, "steps");
  current_rendering->steps += static_cast<int64_t>(steps);
}

void check_nesting(int nesting) {
  if (nesting > kMaxNesting) exceed(kMaxNesting, "levels of nesting");
}

Nested::Nested() {
  spend(1);
  check_nesting(++current_rendering->nesting);
}

void fail(std::string_view problem) { stop(Status::invalid, problem); }
void refuse(std::string_view feature) { stop(Status::unsupported, std::string(feature) + " is not supported"); }
void exceed(int64_t limit, std::string_view unit) {
  stop(Status::unsupported, "it passes the limit of " + std::to_string(limit) + " " + std::string(unit));
}

}  // namespace ingot::text::jinja
