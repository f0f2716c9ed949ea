// `to`, which is bound by hand because its work may span two devices.
#include "bind/array.h"

static int to(Call *call) {
  read_options(call, 3, ALLOW_OPERATION);
  tycho_device *device = read_device(call, 2, "the device");
  tycho_array **out = push_output(call, KIND_DEVICE_ARRAY);
  const tycho_array *x = read_array(call, 1, "the array");
  return array_result(call, tycho_array_to(chosen_stream(call, device), out, x, device, TYCHO_SPACE_DEVICE));
}

const Function array_operations[] = {{"to", to, 3}, {0}};
