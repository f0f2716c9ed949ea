-- The host's record of the cache's pages: which are in use, and which hold a prefix that another sequence can reuse.
--
-- A full page is *published* under its tokens and the *prefix* before them, which is a number that stands for all the
-- earlier tokens and is never given out twice. Published pages that nobody uses stay until their memory is needed, and
-- then the least recently used goes first. Pages count from 1, since page 0 takes what a step's padding writes.
local Queue = require("tycho.models.scheduler.queue")

--- What a sequence has in the cache.
---@class tycho.PageList: integer[]
---@field promised integer how many more are set aside for it. Picking them all at once would make one poll long
---@field published integer how many of its first pages are full and have been offered to others
---@field prefix integer of those

---@class tycho.Pages
---@field size integer in tokens
---@field count integer
---@field private promised integer to all lists
---@field private untouched integer the pages above this have never been used
---@field private empty integer[] unused pages that hold nothing
---@field private idle tycho.Queue unused pages that are published
---@field private users integer[]
---@field private before (integer|false)[] the prefix before each page, if it is published. The next three are for those
---@field private tokens integer[][] a page keeps its table, so that a warm cache makes no garbage
---@field private after integer[] the prefix that ends with them
---@field private hashes integer[]
---@field private by_hash table<integer, integer>
---@field private prefixes integer the latest number that was given to one
---@field private root integer that of the empty prefix. The one before it is the same for LongRoPE's long frequencies
local Pages = {}
Pages.__index = Pages

local HASH_FACTOR, HASH_MODULUS = 1000003, 2 ^ 31 - 1 -- their product is exact

---@param count integer
---@param size integer
---@return tycho.Pages
function Pages.new(count, size)
  local self = { count = count, size = size, untouched = 0, empty = {}, idle = Queue.new(), prefixes = 2, root = 2 }
  self.users, self.tokens, self.before, self.after, self.hashes, self.by_hash = {}, {}, {}, {}, {}, {}
  self.promised = 0
  return setmetatable(self, Pages)
end

--- No sequence that starts from now on reuses anything of those that have started.
function Pages:forget()
  self.prefixes = self.prefixes + 2
  self.root = self.prefixes
end

--- How many pages no sequence uses or has been promised.
---@return integer
function Pages:available()
  return self.count - self.untouched + #self.empty + self.idle.count - self.promised
end

--- The published page that holds the tokens after `ids[start]`, following that prefix.
---@private
---@param prefix integer
---@param ids integer[]
---@param start integer
---@return integer? page
---@return integer hash
function Pages:find(prefix, ids, start)
  local hash = prefix % HASH_MODULUS
  for i = start + 1, start + self.size do
    hash = (hash * HASH_FACTOR + ids[i]) % HASH_MODULUS
  end
  local page = self.by_hash[hash]
  if not page or self.before[page] ~= prefix then
    return nil, hash
  end
  local tokens = self.tokens[page]
  for i = 1, self.size do
    if tokens[i] ~= ids[start + i] then
      return nil, hash
    end
  end
  return page, hash
end

--- Adds a page to the list. One must be promised to it, or available.
---@param list tycho.PageList
function Pages:grow(list)
  local page, kept = table.remove(self.empty), math.min(list.promised, 1)
  list.promised, self.promised = list.promised - kept, self.promised - kept
  if not page and self.untouched < self.count then
    page, self.untouched = self.untouched + 1, self.untouched + 1
  elseif not page then
    page = self.idle:first()
    self.idle:remove(page)
    local hash = self.hashes[page]
    self.by_hash[hash] = self.by_hash[hash] ~= page and self.by_hash[hash] or nil
  end
  self.users[page], self.before[page], list[#list + 1] = 1, false, page
end

--- The published pages that hold a sequence's first tokens, and a promise of the rest. The last token is never among
--- those, since its logits are needed.
---@param ids integer[]
---@param is_long boolean whether it has LongRoPE's long frequencies
---@param spare integer how many pages must be left available
---@return tycho.PageList? list nil if there are too few
function Pages:acquire(ids, is_long, spare)
  local list, prefix, needed = {}, self.root - (is_long and 1 or 0), math.ceil(#ids / self.size)
  local taken = needed
  while #list < needed - 1 do
    local page = self:find(prefix, ids, #list * self.size)
    if not page then
      break
    end
    list[#list + 1], prefix, taken = page, self.after[page], taken - math.min(self.users[page], 1)
  end
  if taken + spare > self:available() then
    return nil
  end
  list.published, list.prefix, list.promised = #list, prefix, needed - #list
  self.promised = self.promised + list.promised
  for _, page in ipairs(list) do
    self.users[page] = self.users[page] + 1
    self.idle:remove(page)
  end
  return list
end

--- Offers the full pages among the first positions to other sequences. Their work need only have been queued.
---@param list tycho.PageList
---@param ids integer[]
---@param positions integer
function Pages:publish(list, ids, positions)
  while (list.published + 1) * self.size <= positions do
    local start = list.published * self.size
    local page, hash = self:find(list.prefix, ids, start)
    if not page then
      page, self.prefixes = list[list.published + 1], self.prefixes + 1
      self.tokens[page] = table.move(ids, start + 1, start + self.size, 1, self.tokens[page] or {})
      self.by_hash[hash] = page
      self.before[page], self.after[page], self.hashes[page] = list.prefix, self.prefixes, hash
    end
    list.published, list.prefix = list.published + 1, self.after[page]
  end
end

--- The last pages come first, so that what stays of a prefix is its start.
---@param list tycho.PageList
function Pages:release(list)
  self.promised = self.promised - list.promised
  for i = #list, 1, -1 do
    local page = list[i]
    self.users[page] = self.users[page] - 1
    if self.users[page] == 0 and self.before[page] then
      self.idle:push_last(page)
    elseif self.users[page] == 0 then
      self.empty[#self.empty + 1] = page
    end
  end
end

return Pages
