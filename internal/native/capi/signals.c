#include "signals.h"

#include <pthread.h>
#include <stddef.h>

void tflow_block_signals(sigset_t *before) {
  static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGABRT};
  sigset_t blocked;
  sigfillset(&blocked);
  for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) sigdelset(&blocked, faults[i]);
  pthread_sigmask(SIG_BLOCK, &blocked, before);
}

void tflow_restore_signals(const sigset_t *before) { pthread_sigmask(SIG_SETMASK, before, NULL); }
