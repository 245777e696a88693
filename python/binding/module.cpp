// The module ingot._native. python/ingot/_native.pyi describes it.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>

#include "python/binding/caller.h"

namespace ingot::python {
namespace {

struct Outcome {
  Status status;
  std::string errors, printed;
  cli::Findings findings;
};

Outcome run_command(const std::string& name, const std::filesystem::path& path, const std::string& keywords) {
  const LongWork work;
  Caller caller(name, path, keywords);
  const Status status = caller.command.run({});
  return {status, caller.console.errors, caller.console.printed, caller.console.findings};
}

template <std::function<std::string()> cli::Findings::*Form>
nb::object in_form(const Outcome& outcome) {
  const auto& form = outcome.findings.*Form;
  return form ? nb::object(text_of((LongWork(), form()))) : nb::none();
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const std::exception&) {
    const Error failure = cli::current_failure();
    const nb::object error = nb::module_::import_("ingot.errors")
                                 .attr("error_for")(static_cast<int>(failure.status()), text_of(failure.what()));
    PyErr_SetObject(error.type().ptr(), error.ptr());
  }
}

void bind_commands(nb::module_& module) {
  nb::class_<Outcome>(module, "Outcome")
      .def_prop_ro("status", [](const Outcome& self) { return static_cast<int>(self.status); })
      .def_prop_ro("errors", [](const Outcome& self) { return text_of(self.errors); })
      .def_prop_ro("printed", [](const Outcome& self) { return text_of(self.printed); })
      .def("text", in_form<&cli::Findings::text>)
      .def("json", in_form<&cli::Findings::json>)
      .def("page", in_form<&cli::Findings::page>);
  module.def("run_command", run_command);
}

}  // namespace
}  // namespace ingot::python

NB_MODULE(_native, module) {
  nanobind::set_leak_warnings(false);  // a user's globals may outlive the module
  nanobind::register_exception_translator(ingot::python::translate);
  module.attr("version") = INGOT_VERSION;
  ingot::python::bind_commands(module);
  ingot::python::bind_session(module);
  ingot::python::bind_text(module);
}
