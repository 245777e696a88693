#include "cli/report/log.h"

#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <cstdlib>

namespace ingot::cli {

void start_logging() {
  const char* no_color = std::getenv("NO_COLOR");
  const bool is_plain = no_color != nullptr && *no_color != '\0';
  spdlog::set_default_logger(
      spdlog::stderr_color_st("ingot", is_plain ? spdlog::color_mode::never : spdlog::color_mode::automatic));
  spdlog::set_pattern("%^%l%$: %v");
}

void set_verbosity(Verbosity verbosity) {
  spdlog::set_level(verbosity == Verbosity::quiet    ? spdlog::level::err
                    : verbosity == Verbosity::normal ? spdlog::level::info
                                                     : spdlog::level::debug);
}

void log_error(const std::string& message) { spdlog::error(message); }
void log_info(const std::string& message) { spdlog::info(message); }
void log_detail(const std::string& message) { spdlog::debug(message); }

void LoggedDiagnostics::warning(const Warning& warning) {
  spdlog::warn("{}; {} [{}]", warning.message, warning.hint, warning.code);
}

void LoggedDiagnostics::progress(std::string_view stage, int64_t done, int64_t total) {
  constexpr double kPauseMilliseconds = 2000;
  if (done < total && (since_progress_.milliseconds() < kPauseMilliseconds || isatty(STDERR_FILENO) == 0)) return;
  spdlog::info("{}: {} of {} samples", stage, done, total);
  since_progress_ = Stopwatch();
}

}  // namespace ingot::cli
