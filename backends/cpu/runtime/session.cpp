#include "backends/cpu/runtime/session.h"

#include <algorithm>
#include <chrono>
#include <cstring>

#include "core/base/error.h"

namespace ingot::cpu {
namespace {

[[noreturn]] void refuse(const std::string& message) { throw Error(Status::invalid, message); }

using Clock = std::chrono::steady_clock;
using Milliseconds = std::chrono::duration<double, std::milli>;

std::string bounds_text(const Symbol& symbol) { return std::to_string(symbol.min) + ".." + std::to_string(symbol.max); }

}  // namespace

Session::Session(Model& model, int threads)
    : model_(model),
      signature_(model.signature()),
      host_(signature_, threads),
      size_values_(Machine::word_count(signature_)),
      machine_(
          model, size_values_.data(), host_.allocator(),
          {[](void* self, const Call& call) { return static_cast<Session*>(self)->launch(call); }, this,
           [](void* self, const Call& stage, Work& work) { static_cast<Session*>(self)->run_stage(stage, work); }}),
      set_by_(signature_.symbols.count) {
  if (host_.pool.threads() < threads) refuse("cannot start " + std::to_string(threads) + " threads; lower --threads");
  if (!machine_.has_memory()) {
    refuse("cannot reserve " + std::to_string((signature_.arena_bytes + signature_.scratch_bytes * threads) >> 20) +
           " MB of memory; if the model has dynamic sizes, compile it with tighter --dim bounds, or with none");
  }
}

std::string Session::describe_port(const Port& port) const {
  std::string text = std::string(name_of(port.dtype)) + "[";
  for (int64_t axis = 0; axis < port.rank; ++axis) {
    const int64_t symbol = machine_.symbol_at(port.shape[axis]);
    text.append(axis > 0 ? ", " : "")
        .append(symbol < 0 ? std::to_string(size_values_[port.shape[axis]]) : signature_.symbols[symbol].name);
  }
  return text + "]";
}

void Session::bind_sizes(const Port& port, const Tensor& tensor) {
  const auto mismatch = [&](const std::string& why) {
    refuse(std::string("input ") + port.name + ": expected " + describe_port(port) + ", found " + describe(tensor) +
           why);
  };
  if (tensor.dtype() != port.dtype || tensor.rank() != port.rank)
    mismatch(conversion_advice(tensor.dtype(), port.dtype));
  for (int64_t axis = 0; axis < port.rank; ++axis) {
    const int64_t size = tensor.shape()[axis];
    const int64_t index = machine_.symbol_at(port.shape[axis]);
    if (index < 0) {
      if (size != size_values_[port.shape[axis]]) mismatch("; they differ on axis " + std::to_string(axis));
      continue;
    }
    const Symbol& symbol = signature_.symbols[index];
    if (size < symbol.min || size > symbol.max) {
      mismatch("; on axis " + std::to_string(axis) + ", " + symbol.name + " must be within " + bounds_text(symbol) +
               ", or compile again with --dim " + symbol.name + "=MIN..MAX");
    }
    if (set_by_[index] != nullptr && size_values_[symbol.slot] != size) {
      mismatch("; on axis " + std::to_string(axis) + ", input " + set_by_[index]->name + " has made " + symbol.name +
               " " + std::to_string(size_values_[symbol.slot]));
    }
    set_by_[index] = &port;
    size_values_[symbol.slot] = size;
  }
}

void Session::run(std::span<const Tensor> inputs) {
  set_inputs(inputs);
  compute();
}

void Session::set_inputs(std::span<const Tensor> inputs) {
  if (std::ssize(inputs) != signature_.inputs.count) {
    refuse("expected " + std::to_string(signature_.inputs.count) + " inputs, found " + std::to_string(inputs.size()));
  }
  std::ranges::fill(set_by_, nullptr);
  for (int64_t i = 0; i < signature_.inputs.count; ++i) bind_sizes(signature_.inputs[i], inputs[i]);
  if (signature_.symbols.count > 0) model_.update_sizes(machine_.sizes);
  if (!machine_.begin_run()) refuse(machine_.error());
  for (int64_t i = 0; i < signature_.inputs.count; ++i) {
    const Port& port = signature_.inputs[i];
    char* data = machine_.data_of(port);
    if (data == nullptr || machine_.bytes_of(port) != inputs[i].byte_size())
      refuse(std::string("input ") + port.name + " does not fit the arena");
    std::memcpy(data, inputs[i].data<char>(), inputs[i].byte_size());
  }
}

void Session::compute() {
  if (!model_.execute(machine_)) refuse(machine_.error());
  machine_.end_run(model_);
}

std::vector<Tensor> Session::borrowed_outputs() const {
  std::vector<Tensor> tensors;
  for (const Port& port : signature_.outputs) {
    Ints shape(port.rank);
    shape.resize(machine_.shape_of(port, shape.data()));
    const char* data = machine_.data_of(port);
    if (data == nullptr) refuse(std::string("output ") + port.name + " does not fit the arena");
    tensors.emplace_back(port.dtype, shape, data, nullptr);
  }
  return tensors;
}

std::vector<Tensor> Session::outputs() const {
  std::vector<Tensor> copies;
  for (const Tensor& own : borrowed_outputs())
    std::memcpy(copies.emplace_back(own.dtype(), own.shape()).mutable_data<char>(), own.data<char>(), own.byte_size());
  return copies;
}

bool Session::launch(const Call& call) {
  if (timings_.empty()) return host_.pool.run(call);
  running_ = call.instruction;
  const Clock::time_point start = Clock::now();
  const bool in_range = host_.pool.run(call);
  const double elapsed = Milliseconds(Clock::now() - start).count();
  double begun = Milliseconds(start.time_since_epoch()).count();
  const auto record = [&](int64_t instruction, double milliseconds) {
    Timing& timing = timings_[instruction];
    if (timing.calls++ == 0) timing.start = begun;
    timing.milliseconds += milliseconds;
    begun += milliseconds;
  };
  if (call.stages == 0) record(call.instruction, elapsed);
  // A chain's time is shared among its stages, as if they had run one after another.
  double total = 1;
  for (int64_t stage = 0; stage < call.stages; ++stage) total += static_cast<double>(stage_ticks_[stage]);
  for (int64_t stage = 0; stage < call.stages; ++stage)
    record(call.instruction + 1 + stage, elapsed * static_cast<double>(stage_ticks_[stage].exchange(0)) / total);
  return in_range;
}

void Session::run_stage(const Call& stage, Work& work) {
  if (timings_.empty()) return stage.function(stage.context, stage.operands, work);
  const Clock::time_point start = Clock::now();
  stage.function(stage.context, stage.operands, work);
  stage_ticks_[stage.instruction - running_ - 1] += (Clock::now() - start).count();
}

void Session::set_symbol(int64_t symbol, int64_t value) {
  if (!machine_.set_symbol(symbol, value)) refuse(machine_.error());
}

}  // namespace ingot::cpu
