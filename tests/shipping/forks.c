// Runs the fashion model, forks, and runs and destroys it in the children. Each process writes its logits.
#define _DEFAULT_SOURCE
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef TAPE
#include "ingot_tape.h"
#define API(name) ingot_tape_##name
#define CREATE() ingot_tape_create(TAPE, 4)
#else
#include "fashion.h"
#define API(name) fashion_##name
#define CREATE() fashion_create(4)
#endif

static float image[28 * 28];

static int run(API(instance) * model) {
  float logits[10];
  const API(buffer) input = {image, sizeof image}, output = {logits, sizeof logits};
  return model == NULL || API(run)(model, &input, &output) != 0 || write(1, logits, sizeof logits) != sizeof logits;
}

int main(void) {
  if (fread(image, sizeof image, 1, stdin) != 1) return 1;
  API(instance)* model = CREATE();
  for (int turn = 0; turn < 20; ++turn) {
    if (run(model) != 0) return 1;
    if (turn % 5 == 0) usleep(50000);  // the workers fall asleep
    if (fork() == 0) {
      alarm(20);
      API(instance)* own = turn % 2 == 0 ? CREATE() : NULL;
      int failed = run(model);
      API(destroy)(model);
      if (turn % 2 == 0) failed |= run(own);
      API(destroy)(own);
      _exit(failed);
    }
    int status = 0;
    if (wait(&status) < 0 || status != 0) return 2;
  }
  API(destroy)(model);
  return 0;
}
