// gleaner-init: the first process of a job's sandbox. It carries out the starter's plan, starts the job as its child,
// passes signals on, reaps orphans, and reports how the job ended. It is static and calls no library, so that it starts
// quickly, takes little memory, and needs no file of the tree that the job sees.
// The starter begins it with every signal blocked, so none is lost before init waits for it.
#include "startd/sandbox/init/init.h"

namespace {

int run(long count, char** words) {
  return gleaner::startd::follow_plan(count > 1 ? gleaner::startd::number_in(words[1]) : 0);
}

}  // namespace

#if defined(__x86_64__)

// The kernel leaves the number of arguments on the stack, and then the arguments.
extern "C" [[noreturn, gnu::used]] void begin_init(long* stack) {
  gleaner::startd::leave(run(stack[0], reinterpret_cast<char**>(stack + 1)));
}

// The entry point, and the two functions that a compiler may call unasked.
asm(R"(
  .pushsection .text
  .globl _start, memcpy, memset
_start:
  xor %ebp, %ebp
  mov %rsp, %rdi
  call begin_init
memcpy:
  mov %rdi, %rax
  mov %rdx, %rcx
  rep movsb
  ret
memset:
  mov %rdi, %r8
  mov %esi, %eax
  mov %rdx, %rcx
  rep stosb
  mov %r8, %rax
  ret
  .popsection
)");

#else

int main(int count, char** words) { return run(count, words); }

#endif
