#include "core/support/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>
#include <wordexp.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <fstream>
#include <thread>
#include <utility>

#include "core/base/interruption.h"
#include "core/base/unfinished.h"
#include "core/support/fail.h"

namespace ingot {

Process::Process(const std::vector<std::string>& arguments, const std::filesystem::path& log,
                 const std::filesystem::path& folder)
    : log_(log) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  if (!log.empty()) {
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0666);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  }
  if (!folder.empty()) posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
  std::vector<char*> pointers;
  for (const std::string& argument : arguments) pointers.push_back(const_cast<char*>(argument.c_str()));
  pointers.push_back(nullptr);
  // The signals that this process holds for its clean-up must reach the other.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  const std::lock_guard held(unfinished().lock);
  const int code = posix_spawnp(&id_, pointers[0], &actions, &attributes, pointers.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (code != 0) invalid("cannot start {}: {}", arguments[0], std::strerror(code));
  unfinished().children.insert(id_);
}

Process::~Process() {
  if (id_ >= 0 && std::uncaught_exceptions() > 0) kill(id_, SIGTERM);
  reap();
}

int Process::wait() {
  if (interruption_check != nullptr) wait_for_any({this});
  reap();
  return status_;
}

bool Process::has_ended() const {
  siginfo_t ended{};
  return id_ < 0 || waitid(P_PID, id_, &ended, WEXITED | WNOHANG | WNOWAIT) != 0 || ended.si_pid != 0;
}

void Process::reap() {
  if (int status = 0; id_ >= 0 && waitpid(id_, &status, 0) == id_)
    status_ = WIFEXITED(status) ? WEXITSTATUS(status) : kSignalled + WTERMSIG(status);
  const std::lock_guard held(unfinished().lock);
  unfinished().children.erase(std::exchange(id_, -1));
}

std::string Process::output() const {
  std::ifstream file(log_);
  return {std::istreambuf_iterator<char>(file), {}};
}

size_t wait_for_any(const std::vector<const Process*>& processes) {
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds(2))) {
    const auto ended = std::ranges::find_if(processes, &Process::has_ended);
    interruption_point();
    if (ended != processes.end()) return ended - processes.begin();
  }
}

std::vector<std::string> shell_words(const std::string& command, std::string_view expected) {
  wordexp_t parsed{};
  const int fault = wordexp(command.c_str(), &parsed, WRDE_NOCMD);
  std::vector<std::string> words;
  if (fault == 0) {
    words.assign(parsed.we_wordv, parsed.we_wordv + parsed.we_wordc);
    wordfree(&parsed);
  }
  if (!words.empty()) return words;
  invalid("{} and its arguments, found {}: {}", expected, command,
          fault == 0             ? "it is empty"
          : fault == WRDE_SYNTAX ? "a quote is not closed"
          : fault == WRDE_CMDSUB ? "commands inside it are not run"
                                 : "put |&;<>(){} in quotes");
}

TemporaryFolder::TemporaryFolder() : TemporaryFolder(std::filesystem::temp_directory_path()) {}

TemporaryFolder::TemporaryFolder(const std::filesystem::path& parent) {
  std::string pattern = std::filesystem::absolute(parent / "ingot-XXXXXX").string();
  if (mkdtemp(pattern.data()) == nullptr)
    invalid("{}: cannot make a folder: {}", parent.string(), std::strerror(errno));
  path_ = pattern;
  unfinished().add(pattern);
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
  unfinished().remove(path_);
}

}  // namespace ingot
