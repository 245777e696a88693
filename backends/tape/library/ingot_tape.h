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

// Text in, and text out. A text object has an instance of its own, and serves one call at a time. Texts are UTF-8.
typedef struct ingot_tape_text ingot_tape_text;
// NULL on failure.
ingot_tape_text* ingot_tape_text_create(const char* path, int threads);
void ingot_tape_text_destroy(ingot_tape_text* text);
// Why the last call failed. For NULL, why this thread's last ingot_tape_text_create did.
const char* ingot_tape_text_error(const ingot_tape_text* text);

// Sets a flag of `ingot generate` or `ingot embed` by its name without the dashes, such as "temperature", "seed",
// "max-tokens", "stop" or "json-schema". Returns 0, or else a status.
int ingot_tape_text_set(ingot_tape_text* text, const char* name, const char* value);

// Each returns how many values there are, and writes them if that many fit; or -1.
int64_t ingot_tape_tokenize(ingot_tape_text* text, const char* source, int64_t* tokens, size_t capacity);
int64_t ingot_tape_embed(ingot_tape_text* text, const char* source, float* vector, size_t capacity);

// Gets each piece of an answer, in whole characters and with a zero after it. Anything but 0 ends the answer.
typedef int (*ingot_tape_callback)(const char* piece, size_t bytes, void* user);

// Each returns 0; or 1 if the answer was cut off; or a greater status on failure. The first continues a prompt. The
// second adds a user's message, unless that is NULL, and then the answer, to the conversation.
int ingot_tape_generate(ingot_tape_text* text, const char* prompt, ingot_tape_callback callback, void* user);
int ingot_tape_chat(ingot_tape_text* text, const char* message, ingot_tape_callback callback, void* user);

// The role is "system", "user", "assistant", "tool" or "developer".
int ingot_tape_add_message(ingot_tape_text* text, const char* role, const char* content);
void ingot_tape_clear_chat(ingot_tape_text* text);
// How many old turns have been dropped so far, because the context was full.
int64_t ingot_tape_dropped_turns(const ingot_tape_text* text);

#ifdef __cplusplus
}
#endif

#endif
