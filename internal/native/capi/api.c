#define _GNU_SOURCE
#include "api.h"

#include <dlfcn.h>
#include <string.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#define FN(feature, result, name, parameters, arguments) result(*tflow_##name) parameters;
#include "functions.h"
#undef FN

static const tflow_function table[] = {
#define FN(feature, result, name, parameters, arguments) {#feature, #name, (void **)&tflow_##name},
#include "functions.h"
#undef FN
};

static void *library;

const tflow_function *tflow_function_at(int i) { return i < (int)(sizeof table / sizeof *table) ? &table[i] : NULL; }

// dlerror is per thread, so it is read in the same call from Go as dlopen.
char *tflow_open(const char *path) {
  library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (!library) return strdup(dlerror());
  for (const tflow_function *f = table; f < table + sizeof table / sizeof *table; f++) *f->address = tflow_symbol(f->name);
  return NULL;
}

void *tflow_symbol(const char *name) { return dlsym(library, name); }

const char *tflow_library_path(void) {
  Dl_info info;
  return dladdr((void *)tflow_TF_NewGraph, &info) ? info.dli_fname : "";
}

void tflow_trim(void) {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}
