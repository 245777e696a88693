// A model compiled by Ingot.
#ifndef V1_INGOT_H
#define V1_INGOT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// The most bytes that each tensor can have.
#define V1_INPUT_COUNT 1
#define V1_INPUT_0_BYTES 128  // "x": f32[2, 16]
#define V1_OUTPUT_COUNT 1
#define V1_OUTPUT_0_BYTES 128  // "y": f32[2, 16]

#define V1_MAX_RANK 16
#define V1_MEMORY_BYTES 3136

// Instances are independent. Each serves one call at a time.
typedef struct v1_instance v1_instance;

// A dense, row-major tensor's memory.
typedef struct v1_buffer {
  void* data;
  size_t bytes;
} v1_buffer;

// An instance with its own memory. `threads` is 0 for every available core, and at most 256. NULL on failure.
v1_instance* v1_create(int threads);
void v1_destroy(v1_instance* instance);

// An instance for one thread, in V1_MEMORY_BYTES of the caller's memory. It needs no destroying. NULL on failure.
v1_instance* v1_create_in(void* memory, size_t bytes);

// The contract, as JSON.
const char* v1_contract(void);

// Sets a dynamic dimension until it is set again. Each starts at its lower bound. Returns 0, or 2 for invalid input.
int v1_set_dim(v1_instance* instance, const char* name, int64_t value);

// Takes a buffer for each input, of exactly its size, and one for each output, of at least its size. An output may
// overlap an input. Allocates nothing. Returns 0; or 2 for invalid input, and then no output is written.
int v1_run(v1_instance* instance, const v1_buffer* inputs, const v1_buffer* outputs);

// Each fills `shape`, which has room for V1_MAX_RANK sizes, and returns the rank; or -1 if there is no such tensor.
// A size that depends on the data is known after the run.
int v1_input_shape(const v1_instance* instance, int index, int64_t* shape);
int v1_output_shape(const v1_instance* instance, int index, int64_t* shape);

// Why the instance's last call failed. For NULL, why an instance could not be created.
const char* v1_error(const v1_instance* instance);

#ifdef __cplusplus
}
#endif

#endif
