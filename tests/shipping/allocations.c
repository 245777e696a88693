// Runs a model on a vector of each length that the arguments give, and prints how often each run asked for memory.
#define _GNU_SOURCE
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifdef TAPE
#include "ingot_tape.h"
#define API(name) ingot_tape_##name
#define CREATE() ingot_tape_create(TAPE, 2)
#else
#include "model.h"
#define API(name) model_##name
#define CREATE() model_create(2)
#endif

static int requests;

void* __libc_malloc(size_t bytes);

void* malloc(size_t bytes) {
  ++requests;
  return __libc_malloc(bytes);
}

void* mmap(void* at, size_t bytes, int protection, int flags, int file, off_t offset) {
  ++requests;
  return (void*)syscall(SYS_mmap, at, bytes, protection, flags, file, offset);
}

void* mremap(void* at, size_t old_bytes, size_t bytes, int flags) {
  ++requests;
  return (void*)syscall(SYS_mremap, at, old_bytes, bytes, flags);
}

int main(int argc, char** argv) {
  static float x[4096], y[4096];
  API(instance)* model = CREATE();
  for (int i = 1; i < argc; ++i) {
    const int64_t length = atoi(argv[i]);
    const API(buffer) input = {x, length * sizeof(float)}, output = {y, sizeof y};
    requests = 0;
    if (API(set_input_shape)(model, 0, &length, 1) != 0 || API(run)(model, &input, &output) != 0) return 1;
    printf("%d\n", requests);
  }
}
