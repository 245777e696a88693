#include "core/support/interrupt.h"

#include <csignal>
#include <filesystem>
#include <thread>

#include "core/base/unfinished.h"

namespace ingot {

void clean_up_on_signals() {
  std::signal(SIGXFSZ, SIG_IGN);  // a limit on file sizes is then an error of the write
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    // `nohup` and the like have chosen to ignore some.
    if (struct sigaction action{}; sigaction(number, nullptr, &action) == 0 && action.sa_handler != SIG_IGN)
      sigaddset(&signals, number);
  }
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::thread([signals] {
    int number = 0;
    sigwait(&signals, &number);
    unfinished().lock.lock();
    for (const int child : unfinished().children) kill(child, number);
    std::error_code ignored;
    for (const std::string& path : unfinished().paths) std::filesystem::remove_all(path, ignored);
    pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
    std::raise(number);
  }).detach();
}

}  // namespace ingot
