-- Distinct items in an order. Adding one at either end, and removing any, take constant time.

---@class tycho.Queue
---@field count integer
---@field private after table<any, any> the queue itself stands before the first item and after the last
---@field private before table<any, any>
local Queue = {}
Queue.__index = Queue

---@return tycho.Queue
function Queue.new()
  local self = setmetatable({ count = 0, after = {}, before = {} }, Queue)
  self.after[self], self.before[self] = self, self
  return self
end

---@private
---@param item any
---@param previous any
function Queue:insert(item, previous)
  local following = self.after[previous]
  self.after[previous], self.after[item], self.before[following], self.before[item] = item, following, item, previous
  self.count = self.count + 1
end

---@param item any
function Queue:push_first(item)
  self:insert(item, self)
end

---@param item any
function Queue:push_last(item)
  self:insert(item, self.before[self])
end

---@return any
function Queue:first()
  return self.count > 0 and self.after[self] or nil
end

--- Does nothing if the item is not in the queue.
---@param item any
function Queue:remove(item)
  local previous, following = self.before[item], self.after[item]
  if previous then
    self.after[previous], self.before[following], self.after[item], self.before[item] = following, previous, nil, nil
    self.count = self.count - 1
  end
end

return Queue
