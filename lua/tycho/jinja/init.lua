-- The subset of Jinja that chat templates use, with the settings of transformers' sandbox.
--
-- lexer.lua and parse*.lua make a syntax tree, which render.lua and evaluate.lua walk. values.lua and text.lua are the
-- data, limits.lua bounds the work, and the other files are Python's and Jinja's library.
local limits = require("tycho.jinja.limits")
local parse = require("tycho.jinja.parse")
local render = require("tycho.jinja.render")
local text = require("tycho.jinja.text")

local jinja = {}

---@class tycho.jinja.Template
---@field origin tycho.jinja.Origin
---@field source string
---@field body tycho.jinja.Node[]

---@param source string valid UTF-8
---@param origin tycho.jinja.Origin
---@return tycho.jinja.Template
function jinja.compile(source, origin)
  return limits.apply(origin, #source, function()
    return { origin = origin, source = source, body = parse(source) }
  end)
end

---@param template tycho.jinja.Template
---@param variables table<string, tycho.jinja.Value>
---@param input_size number their bytes, with which the limits grow
---@return string output
---@return [integer, integer][] ranges its bytes that came from the input, as `string.sub` takes them
function jinja.render(template, variables, input_size)
  return limits.apply(template.origin, input_size, function()
    local output = render(template.body, { variables })
    return text.bytes(output), text.input_ranges(output)
  end)
end

return jinja
