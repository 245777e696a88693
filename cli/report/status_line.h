#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <string>
#include <thread>

#include "core/support/stopwatch.h"

namespace ingot::cli {

/// The last line of stderr, which says what is going on and for how long. Work of under a second shows nothing.
class StatusLine {
 public:
  /// Empty takes the line away.
  void set_activity(std::string activity);
  /// Stands in place of the activity, until it is empty.
  void set_detail(std::string detail);
  /// Takes the line away while `write` writes.
  void make_way(const std::function<void()>& write);

 private:
  void erase();
  void keep_drawing(const std::stop_token& stop);

  Stopwatch since_start_;
  std::mutex lock_;
  std::string activity_, detail_;
  size_t drawn_ = 0;
  std::jthread drawer_;
};

}  // namespace ingot::cli
