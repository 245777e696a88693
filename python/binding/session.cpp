#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>

#include <algorithm>

#include "backends/cpu/runtime/thread_pool.h"
#include "core/compiler/contract_json.h"
#include "core/compiler/shared_model.h"
#include "core/support/fail.h"
#include "core/support/text.h"
#include "python/binding/arrays.h"
#include "python/binding/caller.h"

namespace ingot::python {
namespace {

std::vector<PortGroup> groups_of(const compiler::PortEntries& ports) {
  Strings names;
  for (const compiler::PortEntry& port : ports) names.push_back(port.name);
  return group_ports(names);
}

/// Null if there is none.
const PortGroup* find_group(const std::vector<PortGroup>& groups, const std::string& name) {
  const auto found = std::ranges::find(groups, name, &PortGroup::name);
  return found == groups.end() ? nullptr : &*found;
}

compiler::SharedModel open_model(const Caller& caller) {
  const cli::Invocation& call = caller.flags.call;
  for (const char* name : {"input", "repeat", "output-dir"}) {
    if (call.is_on_command_line(name)) invalid("{} is not for a session", name);
  }
  const int cores = cpu::available_threads();
  const int threads = caller.flags.run.threads > 0 ? caller.flags.run.threads : cores;
  return {call.file, call.options, threads, std::max(cores / threads, 1), call.context};
}

class Session {
 public:
  Session(const std::filesystem::path& path, const std::string& keywords)
      : caller_("run", path, keywords),
        model_(open_model(caller_)),
        inputs_(groups_of(model_.contract().inputs)),
        outputs_(groups_of(model_.contract().outputs)) {}

  [[nodiscard]] const compiler::Contract& contract() const { return model_.contract(); }

  /// For each: its name, whether it is a sequence and an optional, and the index of its values' port in the contract.
  [[nodiscard]] nb::list groups(bool of_inputs) const {
    nb::list all;
    for (const auto& [name, container, first, count] : of_inputs ? inputs_ : outputs_)
      all.append(nb::make_tuple(text_of(name), container.is_sequence, container.is_optional, first + count - 1));
    return all;
  }

  nb::list run(nb::handle names, const nb::dict& feeds) {
    const std::vector<const PortGroup*> wanted = wanted_outputs(names);
    const NamedTensors given = inputs_from(feeds);
    const Tensors results = (LongWork(), model_.run(given));
    nb::list values;
    for (const PortGroup* group : wanted) values.append(value_of(*group, results));
    return values;
  }

 private:
  [[nodiscard]] std::vector<const PortGroup*> wanted_outputs(nb::handle names) const {
    std::vector<const PortGroup*> wanted;
    for (const nb::handle name : names.is_none() ? nb::object(nb::tuple()) : nb::borrow(names)) {
      wanted.push_back(find_group(outputs_, nb::str(name).c_str()));
      if (wanted.back() == nullptr) invalid("no output is named {}", display(nb::str(name).c_str()));
    }
    if (wanted.empty())
      std::ranges::transform(outputs_, std::back_inserter(wanted), [](const PortGroup& each) { return &each; });
    return wanted;
  }

  [[nodiscard]] NamedTensors inputs_from(const nb::dict& feeds) const {
    NamedTensors given;
    for (const auto& [key, each] : feeds) {
      const nb::handle value = each;
      if (value.is_none()) continue;
      NamedTensor& input = given.emplace_back(NamedTensor{nb::str(key).c_str()});
      const PortGroup* group = find_group(inputs_, input.name);
      const DType dtype = group != nullptr ? contract().inputs[group->first + group->count - 1].dtype : DType::f32;
      try {
        if (group != nullptr && group->container.is_sequence) {
          Contents& contents = input.contents.emplace(Contents{true});
          for (const nb::handle element : value) contents.elements.push_back(tensor_from(element, dtype));
        } else {
          input.tensor = tensor_from(value, dtype);
        }
      } catch (const Error& error) {
        throw error.within("input " + display(input.name));
      }
    }
    for (const PortGroup& group : inputs_) {
      if (!group.container.is_optional && std::ranges::count(given, group.name, &NamedTensor::name) == 0)
        invalid("input {} is missing", display(group.name));
    }
    return given;
  }

  static nb::object value_of(const PortGroup& group, const Tensors& results) {
    if (group.container.is_tensor()) return array_from(results.at(group.first));
    const Contents contents = contents_of(group, results);
    if (!contents.is_present) return nb::none();
    if (!group.container.is_sequence) return array_from(contents.elements.at(0));
    nb::list elements;
    for (const Tensor& element : contents.elements) elements.append(array_from(element));
    return elements;
  }

  Caller caller_;
  compiler::SharedModel model_;
  const std::vector<PortGroup> inputs_, outputs_;
};

}  // namespace

void bind_session(nb::module_& module) {
  const auto about = [](const Session& self) {
    nb::dict entries;
    for (const auto& [key, value] : self.contract().about) entries[text_of(key)] = text_of(value);
    return entries;
  };
  nb::class_<Session>(module, "Session")
      .def(nb::init<const std::filesystem::path&, const std::string&>(), nb::call_guard<LongWork>())
      .def("contract", [](const Session& self) { return compiler::compact_text(self.contract()); })
      .def("about", about)
      .def("groups", &Session::groups)
      .def("run", &Session::run, nb::arg().none(), nb::arg());
}

}  // namespace ingot::python
