-- The weights of reference.py, each with its description.
local python = require("spec.support.python")
local shell = require("spec.support.shell")
local tycho = require("tycho")

local layouts = {}

local function plain(bits, group, zero)
  return function(given)
    local codes, scales, zeros, offsets = given.codes, given.scales, given.zeros, given.offsets
    return { bits = bits, group = group, zero = zero, codes = codes, scales = scales, zeros = zeros, offsets = offsets }
  end
end

local DESCRIBE = {
  symmetric4 = plain(4, 32, 8),
  offsets5 = plain(5, 32),
  symmetric8 = plain(8, 32, 128),
  ragged3 = plain(3, 64),
  ragged6 = plain(6, 16, 32),
  rows8 = plain(8, nil, 100),
}

function DESCRIBE.q4_k(given)
  local raw, size = given.raw, 144 * 8
  local function six_bits(start, step)
    return {
      { array = raw, bits = 4, start = start, columns = { { 4, 8 }, { 2, step }, size } },
      { array = raw, bits = 2, start = start + 4, columns = { { 4, 8 }, { 2, 2 }, size } },
    }
  end
  return {
    group = 32,
    codes = { array = raw, bits = 4, start = 128, columns = { { 32, 8 }, { 2, 4 }, { 4, 256 }, size } },
    scales = six_bits(32, 64),
    offsets = six_bits(64, 36),
    span_scales = { array = raw, dtype = "float16", columns = size },
    span_offsets = { array = raw, dtype = "float16", start = 16, columns = size, negated = true },
  }
end

function DESCRIBE.q6_k(given)
  local raw, size = given.raw, 210 * 8
  return {
    group = 16,
    zero = 32,
    codes = {
      { array = raw, bits = 4, columns = { { 64, 8 }, { 2, 4 }, { 2, 512 }, size } },
      { array = raw, bits = 2, start = 1024, columns = { { 32, 8 }, { 4, 2 }, { 2, 256 }, size } },
    },
    scales = { array = raw, dtype = "int8", start = 1536, columns = { { 16, 8 }, size } },
    span_scales = { array = raw, dtype = "float16", start = 1664, columns = size },
  }
end

function DESCRIBE.awq(given)
  local function field(array)
    return { array = array, bits = 4, rows = { { 2, 16 }, { 4, 4 }, 32 }, columns = 32 * array:dim(1) }
  end
  return { group = 128, codes = field(given.qweight), zeros = field(given.qzeros), scales = given.scales.T }
end

function DESCRIBE.signed5(given)
  local codes = { dtype = "int8", { array = given.low, bits = 4 }, { array = given.high, bits = 1 } }
  return { group = 32, codes = codes, scales = given.scales }
end

function DESCRIBE.float8(given)
  local scales = { array = given.scales, dtype = "float32", rows = { { 128, 0 }, 32 * given.scales:dim(1) } }
  return { group = 128, codes = given.codes:view(nil, "float8_e4m3"), scales = scales }
end

layouts.NAMES = {
  "q4_k", "ragged3", "float8", "q6_k", "awq", "signed5", "ragged6", "rows8", "symmetric4", "offsets5", "symmetric8",
}

--- The whole list, or on a GPU, where each layout needs kernels of its own compiled, its first entries.
function layouts.few(list, count)
  return tycho.device().kind == "cpu" and list or { unpack(list, 1, count) }
end

local saved  -- the file's bytes, since arrays would count as leaks between specs

--- A function that gives a layout's QuantizedArray and NumPy's arrays for it, or nil and why there is none.
local function open()
  local folder = shell.new_folder()
  local path = folder .. "/reference.npz"
  local reason = not saved and python.run("spec/quantized/reference.py " .. shell.quote(path), python.chosen)
  if saved then
    shell.write(path, saved)
  end
  saved = not reason and shell.read(path)
  local arrays = saved and tycho.load(path)
  shell.remove_folder(folder)
  if not arrays then
    return nil, reason
  end
  return function(name)
    local given = setmetatable({}, {
      __index = function(_, key)
        return arrays[name .. "." .. key]
      end,
    })
    local description = DESCRIBE[name] and DESCRIBE[name](given)
    if description then
      description.shape = given.weights.shape
    end
    return description and tycho.QuantizedArray(description), given
  end
end

--- `it`, with that function for its argument.
function layouts.it(title, fn)
  local busted = require("busted")
  busted.it(title, function()
    local get, missing = open()
    if not get then
      return busted.pending(missing)
    end
    fn(get)
  end)
end

--- Raises unless the two have the same shape and values, and names the first place where they differ.
function layouts.same(expected, actual, tolerance)
  assert(tostring(expected.shape) == tostring(actual.shape), ("%s is not %s"):format(actual.shape, expected.shape))
  local wrong = (actual:cast("float64") - expected):abs():le(tolerance or 0):logical_not():nonzero()
  if wrong:dim(0) > 0 then
    local place = wrong:select(0, 0):table()
    local got, wanted = actual:at(unpack(place)):item(), expected:at(unpack(place)):item()
    error(("%d differ; at {%s}, %.9g is not %.9g"):format(wrong:dim(0), table.concat(place, ", "), got, wanted), 2)
  end
end

return layouts
