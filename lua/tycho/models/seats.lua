-- Device arrays with a row for each running sequence, which is called its seat. An array is made when it is first
-- needed and is never replaced, so graphs can hold it. A row is uploaded only when its contents have changed.
local scopes = require("tycho.scopes")
local tycho = require("tycho")

---@class tycho.Seats
---@field private count integer
---@field private scope tycho.Scope? holds the arrays
---@field private arrays table<string, tycho.DeviceArray>
---@field private is_padded table<string, boolean?>
---@field private versions table<string, any[]> of each row
local Seats = {}
Seats.__index = Seats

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

--- Queues the upload of a row's first entries, unless the row has that version already.
---@param name string
---@param sequence tycho.Sequence
---@param version any
---@param contents_of fun(sequence: tycho.Sequence, detail: any): number[]
---@param detail any
function Seats:update(name, sequence, version, contents_of, detail)
  local versions, seat = self.versions[name], sequence.seat
  if versions[seat] ~= version then
    local row = self.arrays[name]:select(0, seat)
    if self.is_padded[name] then
      row:fill(0)
    end
    row:copy_from(contents_of(sequence, detail), tycho.current_stream()):free()
    versions[seat] = version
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
