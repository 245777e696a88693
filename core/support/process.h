#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace ingot {

/// Another program, started without a shell.
class Process {
 public:
  /// With a `log`, its stdout and stderr go to that file. A program that cannot start is invalid input.
  explicit Process(const std::vector<std::string>& arguments, const std::filesystem::path& log = {},
                   const std::filesystem::path& folder = {});
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  /// Waits for it, or ends it if an exception is on its way.
  ~Process();

  static constexpr int kSignalled = 128;
  /// The exit status, or kSignalled plus the signal.
  int wait();
  /// Whether wait() would return at once.
  [[nodiscard]] bool has_ended() const;
  [[nodiscard]] std::string output() const;

 private:
  void reap();

  int id_ = -1;
  int status_ = 0;
  std::filesystem::path log_;
};

/// Waits until one of them has ended, and returns its index.
size_t wait_for_any(const std::vector<const Process*>& processes);

/// Splits a command as a shell would, and so as Make does; but no command in it is run. An error starts with
/// `expected`.
std::vector<std::string> shell_words(const std::string& command, std::string_view expected);

/// A new folder that goes away with everything in it.
class TemporaryFolder {
 public:
  TemporaryFolder();
  explicit TemporaryFolder(const std::filesystem::path& parent);
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace ingot
