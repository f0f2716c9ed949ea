// `tostring` of an array: its type, dtype, shape and device, then its elements as nested rows.
//
// A large array shows only the two ends of each long axis. Those elements form up to 2^rank blocks of one
// shape, the corners, and nothing else is read from the device.
#include <string.h>

#include "base/dtype.h"
#include "base/printing.h"
#include "base/shape.h"
#include "bind/array.h"

// The first two are NumPy's `threshold` and `edgeitems`.
enum { MOST_IN_FULL = 1000, EDGE = 3, LINE_WIDTH = 80 };

typedef struct Corners {
  tycho_shape shape;         // of one corner
  bool cut[TYCHO_MAX_RANK];  // whether the middle of the axis is left out
  int64_t count;             // of the elements of all corners
  tycho_dtype dtype;
  char *elements;  // the corners, one after the other
} Corners;

static Corners find_corners(const tycho_array *array) {
  Corners corners = {.shape = *tycho_array_shape(array), .dtype = tycho_array_dtype(array), .count = 1};
  for (int axis = 0; axis < corners.shape.rank; axis++) {
    int64_t *dim = &corners.shape.dims[axis];
    corners.cut[axis] = tycho_array_count(array) > MOST_IN_FULL && *dim > EDGE + EDGE;
    if (corners.cut[axis]) *dim = EDGE;
    corners.count *= corners.cut[axis] ? EDGE + EDGE : *dim;
  }
  return corners;
}

// Reads the corners of `part`, whose axes before `axis` are already cut, and moves `next` past them.
static tycho_status read_corners(tycho_stream *stream, char **next, const Corners *corners,
                                 const tycho_array *part, int axis) {
  while (axis < corners->shape.rank && !corners->cut[axis]) axis++;
  if (axis == corners->shape.rank) {
    size_t nbytes = tycho_array_nbytes(part);
    *next += nbytes;
    return tycho_array_read(stream, *next - nbytes, nbytes, part);
  }
  static const int64_t ENDS[2][2] = {{0, EDGE}, {-EDGE, INT64_MAX}};
  tycho_status status = TYCHO_OK;
  for (int i = 0; i < 2 && !status; i++) {
    tycho_array *end = NULL;
    status = tycho_array_slice(&end, part, axis, ENDS[i][0], ENDS[i][1], 1);
    if (!status) status = read_corners(stream, next, corners, end, axis + 1);
    tycho_array_release(end);
  }
  return status;
}

// An element as text, with the number of characters before its decimal point and from there on.
typedef struct Cell {
  ScalarText chars;
  size_t before, after;
} Cell;

static Cell cell_at(const Corners *corners, int64_t position) {
  tycho_scalar value =
      tycho_scalar_load(corners->elements + position * dtype_size(corners->dtype), corners->dtype);
  Cell cell;
  char *text = cell.chars.text;
  if (corners->dtype == TYCHO_BOOL) {
    format_text(text, sizeof cell.chars, "%s", value.as.u ? "true" : "false");
  } else if (value.kind == TYCHO_SCALAR_FLOAT) {
    format_text(text, sizeof cell.chars, value.as.f == value.as.f ? "%g" : "nan", value.as.f);
  } else {
    cell.chars = scalar_text(value);
  }
  cell.before = strcspn(text, value.kind == TYCHO_SCALAR_FLOAT ? ".e" : "");
  cell.after = strlen(text) - cell.before;
  return cell;
}

typedef struct Printer {
  luaL_Buffer text;
  const Corners *corners;
  size_t before, after;  // cells are padded to these widths, which lines up their decimal points
  size_t column;
} Printer;

static void print(Printer *printer, const char *text) {
  luaL_addstring(&printer->text, text);
  printer->column += strlen(text);
}

static void pad(Printer *printer, size_t width, size_t wanted) {
  for (; width < wanted; width++) print(printer, " ");
}

// What comes between two entries of an axis: a space, or a new line for each further axis.
static void separate(Printer *printer, int axis) {
  size_t rank = (size_t)printer->corners->shape.rank, depth = (size_t)axis + 1, lines = rank - depth;
  print(printer, ",");
  if (!lines && printer->column + 1 + printer->before + printer->after + rank <= LINE_WIDTH) {
    print(printer, " ");
    return;
  }
  for (size_t i = 0; i < lines || i == 0; i++) print(printer, "\n");
  printer->column = 0;
  pad(printer, 0, depth);
}

// Prints the axes from `axis` on. The axes before it give the leading digits of the number of the corner, and
// of the position within the corner.
static void print_axes(Printer *printer, int axis, int64_t corner, int64_t position) {
  const Corners *corners = printer->corners;
  if (axis == corners->shape.rank) {
    Cell cell = cell_at(corners, corner * shape_count(&corners->shape) + position);
    pad(printer, cell.before, printer->before);
    print(printer, cell.chars.text);
    pad(printer, cell.after, printer->after);
    return;
  }
  int64_t dim = corners->shape.dims[axis], ends = corners->cut[axis] ? 2 : 1;
  print(printer, "[");
  for (int64_t i = 0; i < ends * dim; i++) {
    if (i) separate(printer, axis);
    if (i == dim) {
      print(printer, "...");
      separate(printer, axis);
    }
    print_axes(printer, axis + 1, corner * ends + i / dim, position * dim + i % dim);
  }
  print(printer, "]");
}

// One short row follows the heading on its line, with no padding. Anything else starts on the next line.
static void print_elements(Printer *printer) {
  const Corners *corners = printer->corners;
  size_t before = 0, after = 0, row_width = corners->cut[0] ? strlen("..., ") : 0;
  for (int64_t i = 0; i < corners->count; i++) {
    Cell cell = cell_at(corners, i);
    if (cell.before > before) before = cell.before;
    if (cell.after > after) after = cell.after;
    row_width += cell.before + cell.after + strlen(", ");
  }
  bool is_short = corners->shape.rank <= 1 && row_width <= LINE_WIDTH;
  print(printer, is_short ? " " : "\n");
  printer->column = 0;
  printer->before = is_short ? 0 : before;
  printer->after = is_short ? 0 : after;
  print_axes(printer, 0, 0, 0);
}

int array_tostring(Call *call) {
  Handle *buffer = handle_push_buffer(call);
  const Handle *handle = read_array_handle(call, 1, "self");
  const tycho_array *array = handle->object.array;
  if (!array) {
    lua_pushfstring(call->L, "%s(freed)", handle_type_name(handle));
    return 1;
  }
  Corners corners = find_corners(array);
  char *next = corners.elements =
      buffer_allocate(call, buffer, (size_t)(corners.count * dtype_size(corners.dtype)));
  if (corners.count) CHECK(call, read_corners(stream_for(call, array), &next, &corners, array, 0));

  bool is_view = handle->kind == KIND_DEVICE_ARRAY && !tycho_array_is_writable(array);
  char heading[sizeof(ShapeText) + 64];
  format_text(heading, sizeof heading, "%s(%s, %s, %s)", is_view ? "DeviceView" : handle_type_name(handle),
              tycho_dtype_name(corners.dtype), shape_text(tycho_array_shape(array)).text,
              tycho_device_id(tycho_array_device(array)));
  Printer printer = {.corners = &corners};
  luaL_buffinit(call->L, &printer.text);
  print(&printer, heading);
  if (corners.count) {
    print_elements(&printer);
  } else {
    print(&printer, " []");
  }
  luaL_pushresult(&printer.text);
  handle_close(buffer);
  return 1;
}
