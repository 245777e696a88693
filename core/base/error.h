#pragma once

#include <stdexcept>
#include <string>

namespace ingot {

/// The process's exit status.
enum class Status { done = 0, check_failed = 1, invalid = 2, unsupported = 3, bug = 4 };

class Error : public std::runtime_error {
 public:
  Error(Status status, const std::string& message, bool is_about_sizes = false)
      : std::runtime_error(message), status_(status), is_about_sizes_(is_about_sizes) {}
  [[nodiscard]] Status status() const { return status_; }
  /// Other sizes of the model's inputs might avoid it.
  [[nodiscard]] bool is_about_sizes() const { return is_about_sizes_; }
  /// A compile for one run's own inputs might avoid it.
  [[nodiscard]] bool needs_inputs() const {
    return needs_inputs_ || (is_about_sizes_ && status_ == Status::unsupported);
  }
  [[nodiscard]] Error needing_inputs() const {
    Error marked = *this;
    marked.needs_inputs_ = true;
    return marked;
  }
  [[nodiscard]] Error within(const std::string& place) const {
    Error placed(status_, place + ": " + what(), is_about_sizes_);
    placed.needs_inputs_ = needs_inputs_;
    return placed;
  }

 private:
  Status status_;
  bool is_about_sizes_;
  bool needs_inputs_ = false;
};

/// Runs `body`, putting `place` before the message of any Error it throws.
template <class Body>
decltype(auto) in_context(const std::string& place, Body&& body) {
  try {
    return body();
  } catch (const Error& error) {
    throw error.within(place);
  }
}

}  // namespace ingot
