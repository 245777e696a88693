#include "cli/report/terminal.h"

#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <cstdlib>

namespace ingot::cli {

Terminal::Terminal() : shows_status_(isatty(STDERR_FILENO) != 0) {
  const char* no_color = std::getenv("NO_COLOR");
  const bool is_plain = no_color != nullptr && *no_color != '\0';
  spdlog::set_default_logger(
      spdlog::stderr_color_st("ingot", is_plain ? spdlog::color_mode::never : spdlog::color_mode::automatic));
  spdlog::set_pattern("%^%l%$: %v");
}

void Terminal::set_verbosity(Verbosity verbosity) {
  shows_status_ &= verbosity != Verbosity::quiet;
  spdlog::set_level(verbosity == Verbosity::quiet    ? spdlog::level::err
                    : verbosity == Verbosity::normal ? spdlog::level::info
                                                     : spdlog::level::debug);
}

void Terminal::error(const std::string& message) {
  status_.make_way([&] { spdlog::error(message); });
}

void Terminal::warning(const Warning& warning) {
  status_.make_way([&] { spdlog::warn("{}; {} [{}]", warning.message, warning.hint, warning.code); });
}

void Terminal::info(const std::string& message) {
  status_.make_way([&] { spdlog::info(message); });
}

void Terminal::detail(const std::string& message) {
  status_.make_way([&] { spdlog::debug(message); });
}

void Terminal::progress(std::string_view stage, int64_t done, int64_t total) {
  const std::string count = fmt::format("{}: {} of {} samples", stage, done, total);
  status_.set_detail(done < total ? count : "");
  if (done == total) info(count);
}

void Terminal::activity(std::string_view what) {
  if (shows_status_) status_.set_activity(std::string(what));
}

void Terminal::print(std::string_view text, bool is_stdout_taken) {
  status_.make_way([&] { fmt::print(is_stdout_taken ? stderr : stdout, "{}", text); });
}

}  // namespace ingot::cli
