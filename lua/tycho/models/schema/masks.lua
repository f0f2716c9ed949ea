-- Which tokens may follow in a state of the automaton, as a string with a bit for each.
local ipairs, math, string, table, unpack = ipairs, math, string, table, unpack

local CHUNK = 4096 -- bytes at a time, within the limit of `unpack`

--- What the requests with one schema share.
---@class tycho.Schema
---@field automaton tycho.Automaton
---@field vocabulary tycho.TokenBytes
---@field eos table<integer, true>
---@field eos_ids integer[]

--- Adds the tokens below the trie's root that lead to a state within the limit.
---@param schema tycho.Schema
---@param trie tycho.Trie
---@param state tycho.ParseState
---@param found { limit: number, farthest: number, [integer]: integer }
local function walk(schema, trie, state, found)
  local automaton, vocabulary = schema.automaton, schema.vocabulary
  local tries, states, top = { vocabulary:split(trie) }, { state }, 1
  while top > 0 do
    trie, state, top = tries[top], states[top], top - 1
    local bytes, children = trie.bytes, trie.children
    for i = 1, #bytes do
      local after = automaton:step(state, bytes[i])
      if after then
        local child = vocabulary:split(children[bytes[i]])
        local ids, distance = child.ids, after.distance
        if ids[1] and distance < math.huge then
          found.farthest = math.max(found.farthest, distance)
          for j = 1, distance <= found.limit and #ids or 0 do
            found[#found + 1] = ids[j]
          end
        end
        top = top + 1
        tries[top], states[top] = child, after
      end
    end
  end
end

--- Sorts the items into those within a string, which take plain tokens by length, and the rest.
---@param schema tycho.Schema
---@param state tycho.ParseState
---@param found { limit: number, farthest: number }
---@return string lengths as `plain_bits` takes them
---@return tycho.ParseItem[] rest
local function split_items(schema, state, found)
  local lengths, rest = {}, {}
  for _, item in ipairs(state.items) do
    local node = item.node
    rest[#rest + 1] = not node.is_text and item or nil
    for length = 1, node.is_text and math.min(node.most - item.count, schema.vocabulary.longest) or 0 do
      local distance = schema.automaton:distance(node, item.count + length, item.parent)
      found.farthest = distance < math.huge and math.max(found.farthest, distance) or found.farthest
      lengths[length] = distance <= found.limit and "1" or lengths[length] or "0"
    end
  end
  return table.concat(lengths), rest
end

---@param bits integer[]
---@param id integer
---@param is_set boolean
local function put_bit(bits, id, is_set)
  local at, bit = math.floor(id / 8) + 1, 2 ^ (id % 8)
  local byte = bits[at]
  bits[at] = byte - (byte % (2 * bit) >= bit and bit or 0) + (is_set and bit or 0)
end

---@param schema tycho.Schema
---@param state tycho.ParseState
---@param limit number
---@return string
local function compute(schema, state, limit)
  local vocabulary, found = schema.vocabulary, { limit = limit, farthest = 0 }
  local lengths, rest = split_items(schema, state, found)
  local outside = schema.automaton:state(rest)
  walk(schema, vocabulary.others, state, found)
  if outside then
    walk(schema, vocabulary.plain, outside, found)
  end
  state.farthest = found.farthest
  local plain, bits, chunks = vocabulary:plain_bits(lengths), vocabulary.scratch, {}
  table.move(plain, 1, #plain, 1, bits)
  for _, id in ipairs(found) do
    put_bit(bits, id, true)
  end
  for _, id in ipairs(schema.eos_ids) do
    put_bit(bits, id, state.may_end)
  end
  for first = 1, #plain, CHUNK do
    chunks[#chunks + 1] = string.char(unpack(bits, first, math.min(first + CHUNK - 1, #plain)))
  end
  return table.concat(chunks)
end

--- Far from a string's `maxLength`, all lengths so far allow the same tokens, so one state stands for them.
---@param schema tycho.Schema
---@param state tycho.ParseState
---@return tycho.ParseState
local function representative(schema, state)
  local item, automaton = state.items[1], schema.automaton
  local node = item.node
  if #state.items > 1 or not node.is_text or item.count <= node.least
    or node.most - item.count <= schema.vocabulary.longest_bytes then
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
    schema.automaton:charge(#mask)
  end
  return mask
end
