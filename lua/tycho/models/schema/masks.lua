-- Which tokens may follow in a state of the automaton, as a string with a bit for each.
local ipairs, math, string, table = ipairs, math, string, table

--- What the requests with one schema share.
---@class tycho.Schema
---@field automaton tycho.Automaton
---@field vocabulary tycho.TokenBytes

--- Tokens, each with the distance that it leaves.
---@class tycho.Reach
---@field ids integer[]
---@field distances number[]

--- The tokens that are allowed so far.
---@class tycho.Allowed: integer[]
---@field limit number the greatest distance that one may leave
---@field farthest number the greatest that one would leave without that limit
---@field classes string[] "1" for each class that is allowed, and else "0"

--- The trie's tokens that the state takes.
---@param automaton tycho.Automaton
---@param trie tycho.Trie
---@param state tycho.ParseState
---@return tycho.Reach
local function walk(automaton, trie, state)
  local ids, distances, tries, states, top = {}, {}, { trie:split() }, { state }, 1
  while top > 0 do
    trie, state, top = tries[top], states[top], top - 1
    local bytes, children = trie.bytes, trie.children
    for i = 1, #bytes do
      local after = automaton:step(state, bytes[i])
      if after and after.distance < math.huge then
        local child = children[bytes[i]]:split()
        for _, id in ipairs(child.ids) do
          ids[#ids + 1], distances[#ids + 1] = id, after.distance
        end
        top = top + 1
        tries[top], states[top] = child, after
      end
    end
  end
  return { ids = ids, distances = distances }
end

---@param allowed tycho.Allowed
---@param distance number
---@return boolean
local function is_near_enough(allowed, distance)
  allowed.farthest = distance < math.huge and math.max(allowed.farthest, distance) or allowed.farthest
  return distance <= allowed.limit and distance < math.huge
end

--- Adds what an item within a string takes.
---@param schema tycho.Schema
---@param item tycho.ParseItem
---@param allowed tycho.Allowed
local function add_within_string(schema, item, allowed)
  local automaton, vocabulary, node = schema.automaton, schema.vocabulary, item.node
  for number, class in ipairs(vocabulary.classes) do
    local count = item.count + class.characters
    local fits = count <= node.most
      and is_near_enough(allowed, automaton:distance(node, count, item.parent) + class.distance)
    allowed.classes[number] = fits and "1" or allowed.classes[number] or "0"
  end
  local quote = automaton:state({ automaton:item(node.next, 0, item.parent) }) --[[@as tycho.ParseState]]
  if not quote.closing then
    quote.closing = walk(automaton, vocabulary.closing, quote)
    automaton:charge(16 * #quote.closing.ids)
  end
  for i, id in ipairs(quote.closing.ids) do
    local count = item.count + vocabulary.before_quote[id]
    if node.least <= count and count <= node.most and is_near_enough(allowed, quote.closing.distances[i]) then
      allowed[#allowed + 1] = id
    end
  end
end

--- A copy of the mask with those bits set too.
---@param mask string
---@param ids integer[]
---@return string
local function with_bits(mask, ids)
  local places, bytes, pieces, done = {}, {}, {}, 0
  for _, id in ipairs(ids) do
    local at, bit = math.floor(id / 8) + 1, 2 ^ (id % 8)
    local byte = bytes[at] or mask:byte(at)
    places[#places + 1] = not bytes[at] and at or nil
    bytes[at] = byte % (2 * bit) < bit and byte + bit or byte
  end
  table.sort(places)
  for i, at in ipairs(places) do
    pieces[2 * i - 1], pieces[2 * i], done = mask:sub(done + 1, at - 1), string.char(bytes[at]), at
  end
  pieces[#pieces + 1] = mask:sub(done + 1)
  return table.concat(pieces)
end

---@param schema tycho.Schema
---@param state tycho.ParseState
---@param limit number
---@return string
local function compute(schema, state, limit)
  local automaton, vocabulary = schema.automaton, schema.vocabulary
  local allowed, others = { limit = limit, farthest = 0, classes = {} }, {}
  for _, item in ipairs(state.items) do
    if item.node.is_text then
      add_within_string(schema, item, allowed)
    else
      others[#others + 1] = item
    end
  end
  local outside = automaton:state(others)
  local reach = outside and walk(automaton, vocabulary.trie, outside) or { ids = {} }
  for i, id in ipairs(reach.ids) do
    allowed[#allowed + 1] = is_near_enough(allowed, reach.distances[i]) and id or nil
  end
  table.move(vocabulary.eos_ids, 1, state.may_end and #vocabulary.eos_ids or 0, #allowed + 1, allowed)
  state.farthest = allowed.farthest
  return with_bits(vocabulary:mask(table.concat(allowed.classes)), allowed)
end

--- Far from a string's `maxLength`, all lengths so far allow the same tokens, so one state stands for them.
---@param schema tycho.Schema
---@param state tycho.ParseState
---@return tycho.ParseState
local function representative(schema, state)
  local item, automaton = state.items[1], schema.automaton
  local node = item.node
  if #state.items > 1 or not node.is_text or item.count <= node.least
    or node.most - item.count <= schema.vocabulary.longest then
    return state
  end
  return automaton:state({ automaton:item(node, node.least, item.parent) }) --[[@as tycho.ParseState]]
end

---@param schema tycho.Schema
---@param state tycho.ParseState
---@param limit number the most tokens that may be needed after this one
---@return string
return function(schema, state, limit)
  state = representative(schema, state)
  local mask = state.masks[math.min(limit, state.farthest)]
  if not mask then
    mask = compute(schema, state, limit)
    state.masks[math.min(limit, state.farthest)] = mask
    schema.automaton:charge_mask(mask)
  end
  return mask
end
