// Compiles only if functions.h agrees with the installed headers.
#include <stddef.h>

#include "tensorflow/c/c_api.h"
#include "tensorflow/c/c_api_experimental.h"
#include "tensorflow/c/eager/c_api.h"

// The test extracts this from eager/c_api_experimental.h, which is not valid C as a whole.
#include "eager_experimental.h"

#define FN(feature, result, name, parameters, arguments) \
  _Static_assert(__builtin_types_compatible_p(__typeof__(name), result parameters), #name);
#include "functions.h"
