// Keeps signals away from the threads that TensorFlow starts.
//
// One of its matrix kernels points the stack register into a heap buffer. A signal handler that runs there, as Go's
// does during a CPU profile, writes over the heap. Go's own threads handle signals on a stack of their own, and
// TensorFlow's threads inherit the mask of the thread that starts them.
#ifndef TFLOW_SIGNALS_H
#define TFLOW_SIGNALS_H

#include <signal.h>

// tflow_block_signals blocks, on this thread, every signal but those that report its own faults.
void tflow_block_signals(sigset_t *before);
void tflow_restore_signals(const sigset_t *before);

#endif
