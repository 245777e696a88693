#pragma GCC visibility push(default)
#include "backends/tape/library/ingot_tape.h"
#pragma GCC visibility pop

#include "backends/cpu/library/instance.h"
#include "backends/cpu/runtime/thread_pool.h"
#include "backends/cpu/text/c_functions.h"
#include "backends/tape/tape.h"
#include "core/support/fail.h"

using ingot::cpu::Span;

struct ingot_tape_instance {
  ingot::tape::Tape tape;
  ingot::cpu::Instance* running;
};

struct ingot_tape_text {
  ingot::tape::Tape tape;
  ingot::cpu::TextApi api;

  ingot_tape_text(const char* path, int threads) : tape(ingot::tape::load(path)), api(*tape.interpreter, threads) {}
};

namespace {

static_assert(INGOT_TAPE_MAX_RANK == ingot::kMaxRank);

thread_local ingot::cpu::Message creation_error;

}  // namespace

ingot_tape_instance* ingot_tape_create(const char* path, int threads) try {
  if (threads < 0 || threads > ingot::cpu::kMaxThreads)
    ingot::invalid("expected 0 to {} threads, found {}", ingot::cpu::kMaxThreads, threads);
  auto instance = std::make_unique<ingot_tape_instance>();
  instance->tape = ingot::tape::load(path);
  instance->running = ingot::cpu::create_instance(*instance->tape.interpreter, threads);
  if (instance->running == nullptr) ingot::invalid("{}: cannot reserve the memory of its arena", path);
  return instance.release();
} catch (const std::exception& error) {
  (creation_error = {}) << error.what();
  return nullptr;
}

void ingot_tape_destroy(ingot_tape_instance* instance) {
  if (instance != nullptr) ingot::cpu::destroy_instance(instance->running);
  delete instance;
}

const char* ingot_tape_contract(const ingot_tape_instance* instance) { return instance->tape.contract.c_str(); }

int ingot_tape_set_dim(ingot_tape_instance* instance, const char* name, int64_t value) {
  return instance->running->set_dim(name, value);
}

int ingot_tape_set_input_shape(ingot_tape_instance* instance, int index, const int64_t* shape, int rank) {
  return instance->running->set_input_shape(index, shape, rank);
}

int ingot_tape_compute(ingot_tape_instance* instance, const ingot_tape_buffer* inputs) try {
  return instance->running->compute(reinterpret_cast<const Span*>(inputs));
} catch (const std::exception& error) {
  instance->running->new_error() << error.what();
  return static_cast<int>(ingot::Status::invalid);
}

int ingot_tape_read_outputs(ingot_tape_instance* instance, const ingot_tape_buffer* outputs) {
  return instance->running->read_outputs(reinterpret_cast<const Span*>(outputs));
}

int ingot_tape_run(ingot_tape_instance* instance, const ingot_tape_buffer* inputs, const ingot_tape_buffer* outputs) {
  const int status = ingot_tape_compute(instance, inputs);
  return status != 0 ? status : ingot_tape_read_outputs(instance, outputs);
}

int64_t ingot_tape_input_bytes(const ingot_tape_instance* instance, int index) {
  return instance->running->input_bytes(index);
}

int64_t ingot_tape_output_bytes(const ingot_tape_instance* instance, int index) {
  return instance->running->output_bytes(index);
}

int ingot_tape_input_shape(const ingot_tape_instance* instance, int index, int64_t* shape) {
  return instance->running->input_shape(index, shape);
}

int ingot_tape_output_shape(const ingot_tape_instance* instance, int index, int64_t* shape) {
  return instance->running->output_shape(index, shape);
}

const char* ingot_tape_error(const ingot_tape_instance* instance) {
  return instance != nullptr ? instance->running->error() : creation_error.text();
}

ingot_tape_text* ingot_tape_text_create(const char* path, int threads) try {
  return new ingot_tape_text(path, threads);
} catch (const std::exception& error) {
  (creation_error = {}) << error.what();
  return nullptr;
}

INGOT_TEXT_FUNCTIONS(ingot_tape, creation_error.text())
