// TensorFlow's gRPC servers always bind the wildcard address. On Linux this narrows that to loopback.
#ifndef TFLOW_LOOPBACK_H
#define TFLOW_LOOPBACK_H

#include <stdbool.h>

// tflow_redirect_bind routes the calls of bind in TensorFlow's and gRPC's libraries through loopback.c, and reports
// whether it could. The program and its other libraries are not touched. Call it once, after the library is open.
bool tflow_redirect_bind(void);

// tflow_begin_loopback makes those calls bind 127.0.0.1 in place of the wildcard address, on the calling thread alone.
void tflow_begin_loopback(void);

// tflow_end_loopback ends that, and reports whether any call was narrowed.
bool tflow_end_loopback(void);

#endif
