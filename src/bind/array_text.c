// `tostring` of an array: its type, dtype, shape, device and first values.
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/dtype.h"
#include "base/shape.h"
#include "bind/array.h"

enum { SHOWN = 8 };

typedef struct Text {
  char chars[640];
} Text;

__attribute__((format(printf, 2, 3))) static void append(Text *text, const char *format, ...) {
  size_t used = strlen(text->chars);
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(text->chars + used, sizeof text->chars - used, format, arguments);
  va_end(arguments);
}

// Reads the smallest corner of the array that starts with its first SHOWN elements: under twice as many.
static tycho_status read_corner(tycho_stream *stream, void *elements, size_t capacity, tycho_array *array) {
  const tycho_shape *shape = tycho_array_shape(array);
  tycho_array *corner = tycho_array_retain(array);
  tycho_status status = TYCHO_OK;
  int64_t wanted = SHOWN;
  for (int axis = shape->rank - 1; axis >= 0 && !status; axis--) {
    tycho_array *smaller = NULL;
    status = tycho_array_slice(&smaller, corner, axis, 0, wanted, 1);
    tycho_array_release(corner);
    corner = smaller;
    wanted = (wanted + shape->dims[axis] - 1) / shape->dims[axis];
  }
  if (!status) status = tycho_array_read(stream, elements, capacity, corner);
  tycho_array_release(corner);
  return status;
}

static void append_element(Text *text, const void *element, tycho_dtype dtype) {
  tycho_scalar value = tycho_scalar_load(element, dtype);
  if (dtype == TYCHO_BOOL) {
    append(text, "%s", value.as.u ? "true" : "false");
  } else if (value.kind == TYCHO_SCALAR_FLOAT) {
    append(text, value.as.f == value.as.f ? "%g" : "nan", value.as.f);
  } else {
    append(text, "%s", scalar_text(value).text);
  }
}

int array_tostring(Call *call) {
  const Handle *handle = read_array_handle(call, 1, "self");
  tycho_array *array = handle->object.array;
  if (!array) {
    lua_pushfstring(call->L, "%s(freed)", handle_type_name(handle));
    return 1;
  }
  const tycho_shape *shape = tycho_array_shape(array);
  tycho_dtype dtype = tycho_array_dtype(array);
  int64_t count = tycho_array_count(array);
  _Alignas(uint64_t) char elements[sizeof(uint64_t) * 2 * SHOWN];
  if (count) CHECK(call, read_corner(stream_for(call, array), elements, sizeof elements, array));

  bool is_view = handle->kind == KIND_DEVICE_ARRAY && !tycho_array_is_writable(array);
  Text text = {""};
  append(&text, "%s(%s, %s, %s) [", is_view ? "DeviceView" : handle_type_name(handle),
         tycho_dtype_name(dtype), shape_text(shape).text, tycho_device_id(tycho_array_device(array)));
  for (size_t i = 0; i < (size_t)count && i < SHOWN; i++) {
    if (i) append(&text, ", ");
    append_element(&text, elements + i * tycho_dtype_size(dtype), dtype);
  }
  append(&text, count > SHOWN ? ", ...]" : "]");
  lua_pushstring(call->L, text.chars);
  return 1;
}
