-- The masks of schemas on the device. Replies meet the same few masks again and again, so the device keeps the latest
-- ones, and a step uploads only the new ones and a list of which row has which.
local schemas = require("tycho.models.schema")
local tycho = require("tycho")

---@class tycho.Masks
---@field private bits tycho.DeviceArray {places, bytes}. Place 0 stands for no mask
---@field private chosen tycho.DeviceArray {rows}: each one's place
---@field private places table<string, integer>
---@field private kept string[] the mask in each place
---@field private used integer[] the latest step that needed each
---@field private steps integer
---@field private latest integer the place that was filled last
local Masks = {}
Masks.__index = Masks

local SPARE_PLACES = 256

--- Call it in a scope.
---@param rows integer the most that a step has
---@param vocabulary integer
---@return tycho.Masks
function Masks.new(rows, vocabulary)
  local self = { places = {}, kept = {}, used = {}, steps = 0, latest = 0, chosen = tycho.zeros(rows, "int32") }
  self.bits = tycho.zeros({ 1 + rows + SPARE_PLACES, math.ceil(vocabulary / 8) }, "uint8")
  return setmetatable(self, Masks)
end

--- Uploads a mask over the oldest one that this step does not need.
---@private
---@param mask string
---@return integer place
function Masks:add(mask)
  local place, count = self.latest, self.bits:dim(0) - 1
  repeat
    place = place % count + 1
  until self.used[place] ~= self.steps
  self.places[self.kept[place] or mask], self.kept[place], self.latest = nil, mask, place
  self.bits:select(0, place):copy_from(mask, tycho.current_stream()):free()
  self.places[mask] = place
  return place
end

--- Computes each sequence's next mask, and queues the uploads.
---@param sequences tycho.Sequence[]
---@param rows integer with padding
function Masks:load(sequences, rows)
  local chosen = {}
  self.steps = self.steps + 1
  for row = 1, rows do
    local sequence = sequences[row]
    local mask = sequence and sequence.matcher and not sequence.reason and sequence.matcher:mask()
    chosen[row] = mask and (self.places[mask] or self:add(mask)) or 0
    self.used[chosen[row]] = self.steps
  end
  self.chosen:copy_from(chosen, tycho.current_stream())
end

--- Rows without a mask stay as they are. Call it in a scope.
---@param logits tycho.DeviceArray {rows, 1, vocabulary}
---@return tycho.DeviceArray
function Masks:apply(logits)
  local chosen = self.chosen:slice(0, 0, logits:dim(0)):expand_dims(1)
  local masked = schemas.apply(logits, self.bits:take(chosen))
  return tycho.where(chosen:expand_dims(2):gt(0), masked, logits) --[[@as tycho.DeviceArray]]
end

return Masks
