-- Matching a grammar: a pushdown automaton, made deterministic lazily by the subset construction.
local grammar = require("tycho.models.schema.grammar")

local ipairs, math, table = ipairs, math, table

-- Ambiguous schemas can be parsed in exponentially many ways. Any subset of them still gives only valid texts, so past
-- this many a state keeps only one item for each node.
local MOST_ITEMS = 1024

-- The states and their masks are a cache, which is emptied at this size.
local MOST_BYTES, STATE_BYTES, ENTRY_BYTES = 2 ^ 25, 1024, 32

--- One way to parse the bytes so far: a node, and the stack of the rules that it is within.
---@class tycho.ParseItem
---@field id integer
---@field node tycho.GrammarNode
---@field count integer how often the node's body has been matched
---@field parent? tycho.ParseItem where the rule returns
---@field distance number the tokens that finish the text

--- A set of items.
---@class tycho.ParseState
---@field items tycho.ParseItem[] the nearest to the end first
---@field distance number
---@field edges tycho.ParseItem[] the nodes of bytes that they lead to
---@field may_end boolean
---@field next table<integer, tycho.ParseState|false> by byte, as far as known
---@field masks table<number, string> by the distance that they allow
---@field closing? tycho.Reach before a string's closing quote, the tokens that it takes from their quote on
---@field farthest number that of the farthest state which a token leads to, once known

---@class tycho.Automaton
---@field root tycho.GrammarNode
---@field private distances table<tycho.GrammarNode, number>
---@field private items table<any, table<tycho.GrammarNode, tycho.ParseItem[]>> by parent, node and count
---@field private states table<string, tycho.ParseState>
---@field private masks table<string, true>
---@field private bytes integer
---@field private last_id integer
local Automaton = {}
Automaton.__index = Automaton

---@param root tycho.GrammarNode
---@param distances table<tycho.GrammarNode, number>
---@return tycho.Automaton
function Automaton.new(root, distances)
  local fields = { root = root, distances = distances, items = {}, states = {}, masks = {}, bytes = 0, last_id = 0 }
  return setmetatable(fields, Automaton)
end

--- Counts memory towards the limit. States that matchers hold stay valid after it is reached.
---@param bytes integer
function Automaton:charge(bytes)
  self.bytes = self.bytes + bytes
  if self.bytes > MOST_BYTES then
    self.items, self.states, self.masks, self.bytes = {}, {}, {}, 0
  end
end

--- Many states have the same mask, and Lua keeps equal strings once.
---@param mask string
function Automaton:charge_mask(mask)
  local is_known = self.masks[mask]
  self.masks[mask] = true
  self:charge(is_known and ENTRY_BYTES or #mask)
end

--- The distance of an item, which need not exist.
---@param node tycho.GrammarNode
---@param count integer
---@param parent tycho.ParseItem?
---@return number
function Automaton:distance(node, count, parent)
  local distances = self.distances
  local missing = node.body and node.least - count
  local own = missing and (missing > 0 and missing * distances[node.body] or 0) + distances[node.next]
  return (own or distances[node]) + (parent and parent.distance or 0)
end

---@param node tycho.GrammarNode
---@param count integer
---@param parent tycho.ParseItem?
---@return tycho.ParseItem
function Automaton:item(node, count, parent)
  if node == grammar.END and parent then
    return parent
  end
  local siblings = self.items[parent or self] or {}
  local counts = siblings[node] or {}
  if not counts[count] then
    self.last_id = self.last_id + 1
    self.items[parent or self], siblings[node] = siblings, counts
    counts[count] =
      { id = self.last_id, node = node, count = count, parent = parent, distance = self:distance(node, count, parent) }
    self:charge(STATE_BYTES / 2)
  end
  return counts[count]
end

--- Follows every way that takes no byte.
---@param items tycho.ParseItem[]
---@return tycho.ParseItem[] edges
---@return boolean may_end
function Automaton:close(items)
  local edges, may_end, queue, is_queued = {}, false, {}, {}
  local function add(item)
    queue[#queue + 1], is_queued[item] = not is_queued[item] and item or nil, true
  end
  for _, item in ipairs(items) do
    add(item)
  end
  for _, item in ipairs(queue) do
    local node, count, parent = item.node, item.count, item.parent
    edges[#edges + 1], may_end = node.low and item or nil, may_end or node == grammar.END
    for _, option in ipairs(node.options or {}) do
      add(self:item(option, 0, parent))
    end
    if node.body and count >= node.least then
      add(self:item(node.next, 0, parent))
    end
    if node.body and count < node.most and self.distances[node.body] < math.huge then
      local counted = node.most == math.huge and math.min(count + 1, node.least) or count + 1
      add(self:item(node.body, 0, self:item(node, counted, parent)))
    end
  end
  return edges, may_end
end

---@param a tycho.ParseItem
---@param b tycho.ParseItem
---@return boolean
local function is_nearer(a, b)
  return a.distance < b.distance or a.distance == b.distance and a.id < b.id
end

---@param candidates tycho.ParseItem[] it may have repeats
---@return tycho.ParseState|false
function Automaton:state(candidates)
  local items, ids, has_node = {}, {}, {}
  table.sort(candidates, is_nearer)
  for _, item in ipairs(candidates) do
    if item ~= items[#items] and (#items < MOST_ITEMS or not has_node[item.node]) then
      items[#items + 1], ids[#ids + 1], has_node[item.node] = item, item.id, true
    end
  end
  local key = table.concat(ids, " ")
  local state = items[1] ~= nil and self.states[key]
  if state == nil then
    local edges, may_end = self:close(items)
    state = { items = items, distance = items[1].distance, edges = edges, may_end = may_end, next = {}, masks = {},
      farthest = math.huge }
    self.states[key] = state
    self:charge(STATE_BYTES + ENTRY_BYTES * (#items + #edges))
  end
  return state
end

---@return tycho.ParseState
function Automaton:start()
  return self:state({ self:item(self.root, 0, nil) }) --[[@as tycho.ParseState]]
end

--- The state after a byte, or false if the grammar does not allow it.
---@param state tycho.ParseState
---@param byte integer
---@return tycho.ParseState|false
function Automaton:step(state, byte)
  local after = state.next[byte]
  if after == nil then
    local items
    for _, edge in ipairs(state.edges) do
      if edge.node.low <= byte and byte <= edge.node.high then
        items = items or {}
        items[#items + 1] = self:item(edge.node.next, 0, edge.parent)
      end
    end
    after = items ~= nil and self:state(items)
    state.next[byte] = after
  end
  return after
end

return Automaton
