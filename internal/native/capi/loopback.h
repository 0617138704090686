// TensorFlow's gRPC servers always bind the wildcard address. On Linux this narrows that to loopback.
#ifndef TFLOW_LOOPBACK_H
#define TFLOW_LOOPBACK_H

#include <stdbool.h>

// tflow_can_confine reports whether libraries call the bind in loopback.c.
bool tflow_can_confine(void);

// tflow_confine turns the narrowing on or off, for the calling thread alone.
void tflow_confine(bool on);

#endif
