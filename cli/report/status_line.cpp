#include "cli/report/status_line.h"

#include <fmt/core.h>

#include <utility>

namespace ingot::cli {

void StatusLine::set_activity(std::string activity) {
  make_way([&] { activity_ = std::move(activity), detail_ = ""; });
  if (!drawer_.joinable()) drawer_ = std::jthread([this](const std::stop_token& stop) { keep_drawing(stop); });
}

void StatusLine::set_detail(std::string detail) {
  const std::lock_guard held(lock_);
  detail_ = std::move(detail);
}

void StatusLine::make_way(const std::function<void()>& write) {
  const std::lock_guard held(lock_);
  erase();
  write();
}

void StatusLine::erase() {
  if (drawn_ > 0) std::fputs(("\r" + std::string(std::exchange(drawn_, 0), ' ') + "\r").c_str(), stderr);
}

void StatusLine::keep_drawing(const std::stop_token& stop) {
  std::condition_variable_any pause;
  std::unique_lock held(lock_);
  while (!pause.wait_for(held, stop, std::chrono::milliseconds(250), [&] { return stop.stop_requested(); })) {
    const auto seconds = static_cast<int64_t>(since_start_.milliseconds() / 1000);
    if (activity_.empty() || seconds == 0) continue;
    const std::string line =
        fmt::format("{:<{}}", fmt::format("[{} s] {}", seconds, detail_.empty() ? activity_ : detail_),
                    std::max<size_t>(drawn_, 1));
    std::fputs(("\r" + line).c_str(), stderr);
    drawn_ = line.size();
  }
}

}  // namespace ingot::cli
