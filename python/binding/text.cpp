#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <mutex>

#include "backends/cpu/runtime/thread_pool.h"
#include "backends/cpu/target/planned_program.h"
#include "backends/cpu/text/text_api.h"
#include "core/compiler/load.h"
#include "core/support/fail.h"
#include "python/binding/caller.h"

namespace ingot::python {
namespace {

using Pairs = std::vector<std::pair<std::string, std::string>>;

std::shared_ptr<cpu::PlannedProgram> open_for_text(const cli::Invocation& call) {
  compiler::Options options = call.options;
  options.model.import.text = ImportOptions::Text::yes;
  auto program = std::dynamic_pointer_cast<cpu::PlannedProgram>(load(call.file, options, call.context).program);
  if (program == nullptr || program->model() == nullptr)
    unsupported("{}: text in Python needs a model or a tape", call.file.path);
  return program;
}

const char* whole(const std::string& text) {
  if (text.find('\0') != std::string::npos) invalid("a text cannot hold a zero character");
  return text.c_str();
}

/// Hands each piece to Python, and keeps what that raises until the answer has ended.
struct Listener {
  const nb::callable& take;
  std::exception_ptr raised = nullptr;

  static int hear(const char* piece, size_t bytes, void* user) {
    auto& self = *static_cast<Listener*>(user);
    const nb::gil_scoped_acquire held;
    try {
      return nb::bool_(self.take(text_of({piece, bytes}))) ? 0 : 1;
    } catch (const nb::python_error&) {
      self.raised = std::current_exception();
      return 1;
    }
  }
};

/// Its methods are called without the GIL, and take turns.
class Text {
 public:
  Text(const std::filesystem::path& path, const std::string& keywords)
      : caller_("run", path, keywords),
        program_(open_for_text(caller_.flags.call)),
        api_(*program_->model(), caller_.flags.run.threads > 0 ? caller_.flags.run.threads : cpu::available_threads()) {
  }

  Ints tokenize(const std::string& text, const Pairs& options) {
    return values(&cpu::TextApi::tokenize, text, options);
  }
  std::vector<float> embed(const std::string& text, const Pairs& options) {
    return values(&cpu::TextApi::embed, text, options);
  }

  /// Continues `prompt`, or else answers the messages. Returns why the answer was cut off, if it was.
  std::optional<std::string> write(const std::optional<std::string>& prompt, const Pairs& messages,
                                   const Pairs& options, const nb::callable& take) {
    const std::lock_guard held(lock_);
    set(options);
    api_.clear_chat();
    for (const auto& [role, content] : messages) require(api_.add_message(whole(role), whole(content)));
    Listener listener{take};
    const int64_t dropped_before = api_.dropped_turns();
    const int status = prompt ? api_.generate(whole(*prompt), Listener::hear, &listener)
                              : api_.chat(nullptr, Listener::hear, &listener);
    if (listener.raised) std::rethrow_exception(listener.raised);
    if (const int64_t dropped = api_.dropped_turns() - dropped_before; dropped > 0)
      caller_.console.warning(
          {"full-context", fmt::format("the context was full, so the oldest {} of the turns were left out", dropped),
           "send fewer, or give a larger context"});
    if (status == static_cast<int>(Status::check_failed)) return api_.error();
    require(status);
    return std::nullopt;
  }

 private:
  void require(int status) const {
    if (status != 0) throw Error(static_cast<Status>(status), api_.error());
  }

  void set(const Pairs& options) {
    api_.reset_options();
    for (const auto& [name, value] : options) require(api_.set(whole(name), whole(value)));
  }

  template <class T>
  std::vector<T> values(int64_t (cpu::TextApi::*method)(const char*, T*, size_t), const std::string& text,
                        const Pairs& options) {
    constexpr size_t kUsualCount = 8192;
    const std::lock_guard held(lock_);
    set(options);
    for (std::vector<T> found(kUsualCount);;) {
      const int64_t count = (api_.*method)(whole(text), found.data(), found.size());
      if (count < 0) require(static_cast<int>(Status::invalid));
      const bool has_fitted = count <= std::ssize(found);
      found.resize(count);
      if (has_fitted) return found;
    }
  }

  Caller caller_;
  std::shared_ptr<cpu::PlannedProgram> program_;
  cpu::TextApi api_;
  std::mutex lock_;
};

}  // namespace

void bind_text(nb::module_& module) {
  using WithoutGil = nb::call_guard<nb::gil_scoped_release>;
  nb::class_<Text>(module, "Text")
      .def(nb::init<const std::filesystem::path&, const std::string&>(), nb::call_guard<LongWork>())
      .def("tokenize", &Text::tokenize, WithoutGil())
      .def("embed", &Text::embed, WithoutGil())
      .def("write", &Text::write, nb::arg().none(), nb::arg(), nb::arg(), nb::arg(), WithoutGil());
}

}  // namespace ingot::python
