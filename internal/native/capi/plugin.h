// Asks a device plugin what it is, before TensorFlow registers it and aborts over what it dislikes.
#ifndef TFLOW_PLUGIN_H
#define TFLOW_PLUGIN_H

#include <stdbool.h>

#include "api.h"

// tflow_inspect_plugin gives a plugin's platform name and device type, for the caller to free, or sets the status.
void tflow_inspect_plugin(const char *path, char **platform, char **type, bool *forces_growth, TF_Status *status);

#endif
