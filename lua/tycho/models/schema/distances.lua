-- How many tokens lead from each node of a grammar to the end of its rule.
--
-- The count is an upper bound that can be met: it lets a token span a run of fixed bytes, but never a choice. So from
-- any place some token comes one nearer, and a reply can always be closed in time.
local grammar = require("tycho.models.schema.grammar")

--- The nodes, most of them after those that they lead to.
---@param root tycho.GrammarNode
---@return tycho.GrammarNode[]
local function nodes_from(root)
  local nodes, stack, is_listed = {}, { root }, {}
  local function visit(node)
    stack[#stack + 1] = node and is_listed[node] == nil and node or nil
  end
  while stack[1] do
    local node = stack[#stack]
    if is_listed[node] == nil then
      is_listed[node] = false
      visit(node.next)
      visit(node.body)
      for _, option in ipairs(node.options or {}) do
        visit(option)
      end
    else
      nodes[#nodes + 1] = not is_listed[node] and node or nil
      stack[#stack], is_listed[node] = nil, true
    end
  end
  return nodes
end

--- The node of the one byte that must come next, if there is no choice.
---@param node tycho.GrammarNode
---@return tycho.GrammarNode?
local function fixed_byte(node)
  while node.options and #node.options == 1 do
    node = node.options[1]
  end
  return node.low and node.low == node.high and node or nil
end

--- The nodes that one token reaches from a node of bytes.
---@param node tycho.GrammarNode
---@param tokens tycho.Trie
---@return tycho.GrammarNode[]
local function jumps_from(node, tokens)
  local jumps = {}
  for byte = node.low, node.high do
    ---@type tycho.Trie?, tycho.GrammarNode?
    local trie, at = tokens:split().children[byte], node
    while trie and at do
      jumps[#jumps + 1] = trie:split().ids[1] and at.next or nil
      local fixed = fixed_byte(at.next)
      trie, at = fixed and trie.children[fixed.low], fixed
    end
    if jumps[1] == node.next then
      break
    end
  end
  return jumps
end

---@param root tycho.GrammarNode
---@param tokens tycho.Trie
---@return table<tycho.GrammarNode, number> infinite where the end cannot be reached
return function(root, tokens)
  local nodes, distances, successors = nodes_from(root), {}, {}
  for _, node in ipairs(nodes) do
    distances[node] = node == grammar.END and 0 or math.huge
    successors[node] = node.low and jumps_from(node, tokens) or node.options or {}
  end
  repeat -- Bellman-Ford: only recursive schemas need more than one pass
    local is_settled = true
    for _, node in ipairs(nodes) do
      local distance = math.huge
      if node.body then
        distance = (node.least > 0 and node.least * distances[node.body] or 0) + distances[node.next]
      end
      for _, successor in ipairs(successors[node]) do
        distance = math.min(distance, distances[successor] + (node.low and 1 or 0))
      end
      if distance < distances[node] then
        distances[node], is_settled = distance, false
      end
    end
  until is_settled
  return distances
end
