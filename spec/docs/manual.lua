-- Reads the manual's pages: their code blocks, their tables and the text between.
local shell = require("spec.support.shell")

local manual = {}

--- The paths that a shell pattern matches.
function manual.files(pattern)
  local paths = {}
  for path in shell.output("ls -d " .. pattern):gmatch("[^\n]+") do
    paths[#paths + 1] = path
  end
  return paths
end

manual.pages = manual.files("README.md docs/README.md docs/*/*.md examples/*/README.md")

--- The page's fenced blocks as `{ page, line, language, text }`, then its lines with those blanked.
function manual.parse(page)
  local blocks, lines, open = {}, {}, nil
  for line in io.lines(page) do
    local language = line:match("^%s*```(%S*)$")
    lines[#lines + 1] = (open or language) and "" or line
    if open and language then
      open = nil
    elseif language then
      open = { page = page, line = #lines, language = language, text = "" }
      blocks[#blocks + 1] = open
    elseif open then
      open.text = open.text .. line .. "\n"
    end
  end
  assert(not open, page .. " ends inside a block")
  return blocks, lines
end

--- The blocks of all pages in that language.
function manual.blocks(language)
  local found = {}
  for _, page in ipairs(manual.pages) do
    for _, block in ipairs((manual.parse(page))) do
      found[#found + 1] = block.language == language and block or nil
    end
  end
  assert(#found > 0, "the manual has no block of " .. language)
  return found
end

--- The text of the one block in that language that holds `part`.
function manual.block_with(language, part)
  local found = {}
  for _, block in ipairs(manual.blocks(language)) do
    found[#found + 1] = block.text:find(part, 1, true) and block.text or nil
  end
  assert(#found == 1, ("%d blocks of %s hold '%s'"):format(#found, language, part))
  return found[1]
end

function manual.prose(page)
  return table.concat(select(2, manual.parse(page)), "\n")
end

--- The rows of the page's tables, each a list of cells with its `line`, its section's `heading`, and its table's first
--- `title`.
function manual.rows(page)
  local rows, heading, title = {}, nil, nil
  for number, line in ipairs(select(2, manual.parse(page))) do
    heading = line:match("^#+ (.*)") or heading
    if not line:find("^|") then
      title = nil
    elseif not title then
      title = line:match("^| (.-) |")
    elseif not line:find("^|%-") then
      rows[#rows + 1] = { line = number, heading = heading, title = title }
      for cell in line:sub(2):gmatch("(.-)|") do
        table.insert(rows[#rows], cell)
      end
    end
  end
  return rows
end

--- Iterates over what the text has between backticks.
function manual.spans(text)
  return text:gmatch("`([^`]+)`")
end

--- The file that a link on the page leads to, then its anchor, which may be empty.
function manual.follow(page, link)
  local file, anchor = link:match("^([^#]*)#?(.*)$")
  return file == "" and page or page:match("^(.-)[^/]*$") .. file, anchor
end

--- The keys of `a` that `b` lacks, in order.
function manual.lacking(a, b)
  local keys = {}
  for key in pairs(a) do
    keys[#keys + 1] = not b[key] and key or nil
  end
  table.sort(keys)
  return keys
end

--- The set of what the pattern finds in the text; by default, of its words.
function manual.set_of(text, pattern)
  local set = {}
  for word in text:gmatch(pattern or "[%w_]+") do
    set[word] = true
  end
  return set
end

return manual
