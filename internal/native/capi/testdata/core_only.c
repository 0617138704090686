// Stands for a runtime without the optional functions: it passes the core ones on to the library at REAL.
#include <dlfcn.h>
#include <string.h>

#include "types.h"

static void *real(const char *name) { return dlsym(dlopen(REAL, RTLD_NOW | RTLD_LOCAL), name); }

// Hidden functions are not exported, so dlsym does not find them.
#define EXPORTED(feature) SECOND(IS_##feature, "hidden", )
#define IS_core , "default"
#define SECOND(...) PICK(__VA_ARGS__)
#define PICK(first, second, ...) second
#define FN(feature, result, name, parameters, arguments)                    \
  __attribute__((visibility(EXPORTED(feature)))) result name parameters { \
    return ((result(*) parameters)real(#name))arguments;                    \
  }
#include "functions.h"
