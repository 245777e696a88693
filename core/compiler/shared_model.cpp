#include "core/compiler/shared_model.h"

#include <algorithm>

#include "core/base/dimensions.h"
#include "core/compiler/inputs.h"

namespace ingot::compiler {
namespace {

bool takes(const Signature& signature, const NamedTensor& input) {
  return std::ranges::count(signature.inputs, input.name, &Signature::Input::name) > 0 || input.contents;
}

}  // namespace

SharedModel::SharedModel(InputFile file, Options options, int threads, int most_runs, const Context& context)
    : file_(std::move(file)),
      options_(std::move(options)),
      threads_(threads),
      context_(context),
      twins_left_(most_runs - 1) {
  try {
    Artifact artifact = load(file_, options_, context);
    contract_ = std::move(artifact.contract);
    first_ = artifact.program;
  } catch (const Error& error) {
    const auto outline = error.needs_inputs() && file_.is_model()
                             ? file_.frontend->outline(file_.path, options_.model.import)
                             : std::nullopt;
    if (!outline || !options_.model.import.outputs.empty() || !options_.model.import.kept_states.empty()) throw;
    // A session lists its outputs before any run, so the file must give their types.
    if (outline->declared.outputs.size() != outline->outputs.size()) throw;
    contract_ = describe_outline(file_.path, *outline);
    context.diagnostics.info(std::string("the model is compiled anew for each kind of input: ") + error.what());
    return;
  }
  signature_ = first_->signature();
  idle_ = {first_};
  // Each twin would have a state of its own.
  if (std::ranges::count(contract_.dims, kRestartDimension, &Entries<Interval>::value_type::first) > 0) twins_left_ = 0;
}

Tensors SharedModel::run_on(Program& program, const Tensors& inputs, const Contract& contract) const {
  Tensors outputs = program.run(inputs, {threads_}).outputs;
  return contract.has_packed_outputs() && outputs.size() == 1 ? unpack_outputs(outputs[0], contract.outputs) : outputs;
}

std::shared_ptr<Program> SharedModel::borrow() {
  std::unique_lock held(lock_);
  if (idle_.empty() && twins_left_ > 0) {
    --twins_left_;
    if (std::shared_ptr<Program> twin = first_->twin()) return twin;
  }
  returned_.wait(held, [&] { return !idle_.empty(); });
  std::shared_ptr<Program> program = std::move(idle_.back());
  idle_.pop_back();
  return program;
}

Tensors SharedModel::run(const NamedTensors& given) {
  if (first_ == nullptr) return run_special(given);
  const Tensors inputs = signature_.match(given);
  for (size_t i = 0; i < inputs.size(); ++i) refuse_collapsing(inputs[i], signature_.inputs[i].name, contract_);
  const std::shared_ptr<Program> program = borrow();
  const auto give_back = [&](SharedModel* /*self*/) {
    const std::lock_guard held(lock_);
    idle_.push_back(program);
    returned_.notify_one();
  };
  const std::unique_ptr<SharedModel, decltype(give_back)> loan(this, give_back);
  return run_on(*program, inputs, contract_);
}

Tensors SharedModel::run_special(const NamedTensors& given) {
  constexpr size_t kMostSpecials = 8;
  const std::lock_guard held(lock_);
  const auto fits = [&](const Special& special) {
    return std::ranges::equal(given, special.inputs, [&](const NamedTensor& input, const NamedTensor& old) {
      return input.name == old.name && type_of(input.tensor) == type_of(old.tensor) &&
             (takes(special.signature, input) || input.tensor.bytes() == old.tensor.bytes());
    });
  };
  if (const auto found = std::ranges::find_if(specials_, fits); found != specials_.end()) {
    specials_.splice(specials_.begin(), specials_, found);
  } else {
    // The caller's memory may change after this run.
    NamedTensors copies = given;
    for (NamedTensor& copy : copies) {
      if (!copy.contents) copy.tensor = copy.tensor.strided(copy.tensor.shape(), dense_strides(copy.tensor.shape()));
    }
    const auto read_inputs = [&](const route::ImageRequest&) { return copies; };
    const Artifact artifact = prepare_run(file_, options_, read_inputs, MissingInputs::refuse, context_).artifact;
    specials_.push_front({copies, artifact, artifact.program->signature()});
    if (specials_.size() > kMostSpecials) specials_.pop_back();
  }
  const Special& special = specials_.front();
  NamedTensors open = given;
  std::erase_if(open, [&](const NamedTensor& input) { return !takes(special.signature, input); });
  return run_on(*special.artifact.program, special.signature.match(open), special.artifact.contract);
}

}  // namespace ingot::compiler
