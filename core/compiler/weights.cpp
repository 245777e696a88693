#include "core/compiler/weights.h"

#include "core/support/fail.h"
#include "core/support/npz.h"
#include "core/support/suggest.h"
#include "core/support/text.h"

namespace ingot::compiler {

Bindings read_weights(const std::string& path, const Registry& registry) {
  const std::string start = signature_bytes(path);
  if (is_zip(start)) {
    Bindings weights;
    for (const auto& [name, tensor] : in_context(path, [&] { return read_npz(path); }))
      weights[name] = Binding::of(tensor);
    return weights;
  }
  for (const auto& frontend : registry.frontends()) {
    if (std::optional<Bindings> weights = frontend->read_weights(path, start)) return std::move(*weights);
  }
  invalid("{}: this is no file of weights of a known kind", path);
}

BindingPtr NewWeights::choose(const std::string& name, const BindingPtr& own) {
  asked_.insert(name);
  const auto found = weights_.find(name);
  if (found == weights_.end()) {
    if (own && is_float(own->type.dtype) && own->type.rank() > 0) kept_.emplace(product(own->type.shape).value(), name);
    return own;
  }
  const Type& given = found->second->type;
  if (!own || given == own->type) return found->second;
  if (given.shape != own->type.shape || !is_float(given.dtype) || !is_float(own->type.dtype)) {
    invalid("--weights {}: expected {} to be {}, found {}", path_, display(name), own->type.text(), given.text());
  }
  return found->second = converted(found->second, own->type.dtype);
}

void NewWeights::account(Imported& imported) const {
  constexpr size_t kListed = 4;
  std::vector<std::string> unused;
  for (const auto& [name, weight] : weights_) {
    if (!asked_.contains(name)) unused.push_back(name);
  }
  imported.files.push_back(path_);
  if (unused.size() == weights_.size()) {
    const std::string first =
        unused.empty() ? "" : "; it has " + display(unused[0]) + suggestion(unused[0], {asked_.begin(), asked_.end()});
    invalid("--weights {}: none of its names is a weight of the model{}", path_, first);
  }
  // PyTorch's batch norms count their training steps, which no model reads.
  std::erase_if(unused, [](const std::string& name) { return name.ends_with("num_batches_tracked"); });
  if (unused.empty()) return;
  // Exporters rename the weights that they transpose or fold. Half old and half new, a model gives nonsense.
  for (const std::string& name : unused) {
    const Type& type = weights_.at(name)->type;
    const auto twin = kept_.find(product(type.shape).value());
    if (twin == kept_.end() || !is_float(type.dtype) || type.rank() == 0) continue;
    invalid(
        "--weights {}: the model has no weight named {}, and would keep its old {}, which is of the same size; rename "
        "the tensor if it is that weight, or else remove it from the file",
        path_, display(name), display(twin->second));
  }
  const size_t count = unused.size();
  unused.resize(std::min(count, kListed));
  for (std::string& name : unused) name = display(name);
  imported.warnings.push_back({"unused-weights",
                               fmt::format("the model reads nothing from {} of the tensors of --weights: {}{}", count,
                                           join(unused), count > kListed ? ", ..." : ""),
                               "`ingot compile --target json` shows the names that it reads"});
}

}  // namespace ingot::compiler
