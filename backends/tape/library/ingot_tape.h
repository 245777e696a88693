// Runs Ingot's tapes from C. Link with -lingot_tape. It works as a compiled model's header does: see docs/embedding.md.
#ifndef INGOT_TAPE_H
#define INGOT_TAPE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define INGOT_TAPE_MAX_RANK 16

typedef struct ingot_tape_instance ingot_tape_instance;

// A dense, row-major tensor's memory.
typedef struct ingot_tape_buffer {
  void* data;
  size_t bytes;
} ingot_tape_buffer;

// Reads and verifies the tape, which may then be changed or removed. `threads` is 0 for every available core. On
// failure it returns NULL.
ingot_tape_instance* ingot_tape_create(const char* path, int threads);
void ingot_tape_destroy(ingot_tape_instance* instance);

// The contract, as JSON. It lives as long as the instance.
const char* ingot_tape_contract(const ingot_tape_instance* instance);

// Each returns 0, or else a status: 2 for invalid input, 3 for something unsupported.
int ingot_tape_set_dim(ingot_tape_instance* instance, const char* name, int64_t value);
int ingot_tape_set_input_shape(ingot_tape_instance* instance, int index, const int64_t* shape, int rank);
int ingot_tape_run(ingot_tape_instance* instance, const ingot_tape_buffer* inputs, const ingot_tape_buffer* outputs);
// The two halves of a run. Between them, the size of every output is known.
int ingot_tape_compute(ingot_tape_instance* instance, const ingot_tape_buffer* inputs);
int ingot_tape_read_outputs(ingot_tape_instance* instance, const ingot_tape_buffer* outputs);

// Each fills `shape`, which has room for INGOT_TAPE_MAX_RANK sizes, and returns the rank; or -1 if there is no such
// tensor.
int ingot_tape_input_shape(const ingot_tape_instance* instance, int index, int64_t* shape);
int ingot_tape_output_shape(const ingot_tape_instance* instance, int index, int64_t* shape);
// The same as a number of bytes; or -1 if there is no such tensor, or if it cannot have the current sizes.
int64_t ingot_tape_input_bytes(const ingot_tape_instance* instance, int index);
int64_t ingot_tape_output_bytes(const ingot_tape_instance* instance, int index);

// Why the instance's last call failed. For NULL, why this thread's last ingot_tape_create did.
const char* ingot_tape_error(const ingot_tape_instance* instance);

#ifdef __cplusplus
}
#endif

#endif
