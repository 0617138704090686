// Prints the layouts and constants that tflow relies on, from the header that TYPES names.
#include <stddef.h>
#include <stdio.h>

#include TYPES

#define SHOW(x) printf("%s = %d\n", #x, (int)(x))

int main(void) {
  SHOW(TF_OK);
  SHOW(TF_STRING);
  SHOW(sizeof(TF_Code));
  SHOW(sizeof(TF_DataType));
  SHOW(sizeof(TF_TString));
  SHOW(sizeof(TF_Buffer));
  SHOW(offsetof(TF_Buffer, length));
  SHOW(offsetof(TF_Buffer, data_deallocator));
  SHOW(sizeof(TF_Output));
  SHOW(offsetof(TF_Output, index));
  SHOW(sizeof(TF_Input));
  SHOW(offsetof(TF_Input, index));
}
