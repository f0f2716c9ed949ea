-- What the examples that draw pictures share.
local svg = {}

local ESCAPES = { ["&"] = "&amp;", ["<"] = "&lt;", [">"] = "&gt;" }

--- A line of text whose middle is at `y`.
---@param x number
---@param y number
---@param content string
---@param attributes? string
---@return string
function svg.text(x, y, content, attributes)
  return ('<text x="%g" y="%g" %s>%s</text>'):format(x, y + 4, attributes or "", (content:gsub("[&<>]", ESCAPES)))
end

---@param width integer
---@param height integer
---@param parts string[]
---@return string
function svg.document(width, height, parts)
  local frame = '<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif"'
    .. ' font-size="12">\n<rect width="100%%" height="100%%" fill="white"/>\n%s\n</svg>\n'
  return frame:format(width, height, table.concat(parts, "\n"))
end

return svg
