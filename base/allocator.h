// base/allocator.h: how much freed memory a process that moves files and checkpoints holds on to.
#pragma once

namespace gleaner {

// By default glibc hands large buffers back to the kernel at once, and faulting them in again then costs more than
// filling them. Call it before any thread starts.
void keep_freed_buffers();
// Hands back what that has kept for the calling thread. For when its work is over.
void return_freed_buffers();

}  // namespace gleaner
