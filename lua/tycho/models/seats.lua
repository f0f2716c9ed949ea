-- Device arrays with a row for each running sequence, which is called its seat. An array is made when it is first
-- needed and is never replaced, so graphs can hold it. A row is uploaded only when its contents have changed.
local scopes = require("tycho.scopes")
local tycho = require("tycho")

---@class tycho.Seats
---@field private count integer
---@field private scope tycho.Scope? holds the arrays
---@field private arrays table<string, tycho.DeviceArray>
---@field private is_padded table<string, boolean?>
---@field private versions table<string, number[]> of each row
local Seats = {}
Seats.__index = Seats

-- An upload of its own costs the host about as much as converting so many entries.
local ENTRIES_PER_UPLOAD = 128

--- Call it in a scope.
---@param count integer
---@return tycho.Seats
function Seats.new(count)
  return setmetatable({ count = count, scope = scopes.current(), arrays = {}, is_padded = {}, versions = {} }, Seats)
end

--- Makes that array, of zeros, unless it exists.
---@param name string
---@param width integer
---@param dtype tycho.Dtype
---@param is_padded boolean? an upload makes the rest of its row 0
function Seats:declare(name, width, dtype, is_padded)
  if not self.arrays[name] then
    self.versions[name], self.is_padded[name] = {}, is_padded
    self.arrays[name] = scopes.run_in(self.scope, tycho.zeros, { self.count, width }, dtype)
  end
end

--- Call it in a scope.
---@param array tycho.DeviceArray
---@param seats integer[]
---@param rows number[][] which it may pad with zeros
---@param is_padded boolean?
local function upload(array, seats, rows, is_padded)
  local longest, total = 0, 0
  for _, row in ipairs(rows) do
    longest, total = math.max(longest, #row), total + #row
  end
  if is_padded then
    array:put_along_axis(tycho.array(seats, "int64"):expand_dims(1), 0, { axis = 0 })
  end
  if #rows > 2 and #rows * longest <= 2 * total + ENTRIES_PER_UPLOAD * #rows then
    for _, row in ipairs(rows) do
      for i = #row + 1, longest do
        row[i] = 0
      end
    end
    array:slice(1, 0, longest):copy_indexed(tycho.array(rows, array.dtype), { dst_index = seats })
  else
    for i, row in ipairs(rows) do
      array:select(0, seats[i]):copy_from(row, tycho.current_stream())
    end
  end
end

--- Queues the upload of the first entries of those sequences' rows, unless a row has them already.
---@param name string
---@param sequences tycho.Sequence[]
---@param contents_of fun(sequence: any, detail: any): number[]? a new list, or nil if the row does not matter
---@param detail any
---@param version_of? fun(sequence: any): number differs whenever the contents do; default: the sequence's ticket
function Seats:update(name, sequences, contents_of, detail, version_of)
  local versions, seats, rows = self.versions[name], nil, nil
  for _, sequence in ipairs(sequences) do
    local version = version_of and version_of(sequence) or sequence.ticket
    local row = versions[sequence.seat] ~= version and contents_of(sequence, detail)
    if row then
      seats, rows = seats or {}, rows or {}
      seats[#seats + 1], rows[#rows + 1], versions[sequence.seat] = sequence.seat, row, version
    end
  end
  if rows then
    tycho.scope(upload, self.arrays[name], seats, rows, self.is_padded[name])
  end
end

---@param name string
---@return tycho.DeviceArray {seats, width}
function Seats:whole(name)
  return self.arrays[name]
end

--- The rows of a step. Call it in a scope.
---@param name string
---@param seats tycho.DeviceArray? {rows}; nil if each row's seat is its number
---@param width integer? only that many entries of each
---@return tycho.DeviceArray {rows, width}
function Seats:rows(name, seats, width)
  local array = self.arrays[name]
  array = width and width < array:dim(1) and array:slice(1, 0, width) or array
  return seats and array:take(seats) or array
end

return Seats
