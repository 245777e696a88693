// Start-up for the Cortex-M4 of QEMU's mps2-an386, with files through semihosting. There is no heap.
#include <stdint.h>
#include <string.h>

#include "board.h"

enum { kOpen = 0x01, kPrint = 0x04, kWrite = 0x05, kRead = 0x06, kExit = 0x20 };
enum { kReadBinary = 1, kWriteBinary = 5, kApplicationExit = 0x20026 };

static intptr_t semihost(int call, const void* arguments) {
  register intptr_t r0 __asm__("r0") = call;
  register const void* r1 __asm__("r1") = arguments;
  __asm__ volatile("bkpt 0xAB" : "+r"(r0) : "r"(r1) : "memory");
  return r0;
}

static intptr_t open_file(const char* name, int mode) {
  return semihost(kOpen, (intptr_t[]){(intptr_t)name, mode, (intptr_t)strlen(name)});
}

int board_read(void* data, size_t bytes) {
  static intptr_t input;
  if (input == 0) input = open_file("input.bin", kReadBinary);
  return semihost(kRead, (intptr_t[]){input, (intptr_t)data, (intptr_t)bytes}) == 0;
}

void board_write(const void* data, size_t bytes) {
  static intptr_t output;
  if (output == 0) output = open_file("output.bin", kWriteBinary);
  semihost(kWrite, (intptr_t[]){output, (intptr_t)data, (intptr_t)bytes});
}

int board_fail(const char* message) {
  semihost(kPrint, message);
  semihost(kPrint, "\n");
  return 1;
}

// From cortex_m4.ld.
extern char data_image[], data_start[], data_end[], bss_start[], bss_end[], stack_top[];
int main(void);

static void stop(int status) { semihost(kExit, (intptr_t[]){kApplicationExit, status}); }
static void fault(void) { stop(board_fail("fault")); }

void reset(void) {
  volatile uint32_t* const coprocessor_access = (uint32_t*)0xE000ED88;
  *coprocessor_access |= 0xF << 20;  // turns the FPU on
  __asm__ volatile("dsb\n\tisb" ::: "memory");
  memcpy(data_start, data_image, data_end - data_start);
  memset(bss_start, 0, bss_end - bss_start);
  stop(main());
}

__attribute__((section(".vectors"), used)) static const void* const vectors[] = {stack_top, reset, fault, fault};
