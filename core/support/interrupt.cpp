#include "core/support/interrupt.h"

#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <thread>

#include "core/base/error.h"
#include "core/base/unfinished.h"

namespace ingot {
namespace {

pthread_t cleaner;

/// A handler may do very little, so the other thread ends the process.
void on_bus_error(int /*number*/, siginfo_t* cause, void* /*context*/) {
  if (cause->si_code != BUS_ADRERR) {
    std::signal(SIGBUS, SIG_DFL);
    std::raise(SIGBUS);
    return;
  }
  pthread_kill(cleaner, SIGRTMIN);
  for (;;) pause();
}

void clean_up_after(sigset_t signals) {
  int number = 0;
  sigwait(&signals, &number);
  const bool is_file_lost = number == SIGRTMIN;
  unfinished().lock.lock();
  for (const int child : unfinished().children) kill(child, is_file_lost ? SIGTERM : number);
  std::error_code ignored;
  for (const std::string& path : unfinished().paths) std::filesystem::remove_all(path, ignored);
  if (is_file_lost) {
    constexpr std::string_view kMessage = "error: a file was cut short, or its disk failed, while it was being read\n";
    [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, kMessage.data(), kMessage.size());
    _exit(static_cast<int>(Status::invalid));
  }
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
  std::raise(number);
}

}  // namespace

void clean_up_on_signals() {
  std::signal(SIGXFSZ, SIG_IGN);  // a limit on file sizes is then an error of the write
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGRTMIN);
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    // `nohup` and the like have chosen to ignore some.
    if (struct sigaction action{}; sigaction(number, nullptr, &action) == 0 && action.sa_handler != SIG_IGN)
      sigaddset(&signals, number);
  }
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::thread thread(clean_up_after, signals);
  cleaner = thread.native_handle();
  thread.detach();

  struct sigaction action {};
  action.sa_sigaction = on_bus_error;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGBUS, &action, nullptr);
}

}  // namespace ingot
