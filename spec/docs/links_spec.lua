-- The manual's links.
local lfs = require("lfs")
local manual = require("spec.docs.manual")

local LINK = "%]%(([^:)]+)%)"

-- As GitHub makes them from the headings.
local function anchors_of(page)
  local anchors = { [""] = true }
  for heading in ("\n" .. manual.prose(page)):gmatch("\n#+ ([^\n]+)") do
    anchors[heading:gsub("%]%b()", ""):lower():gsub("[^%w _-]", ""):gsub(" ", "-")] = true
  end
  return anchors
end

describe("the manual", function()
  it("links only to files and headings that exist", function()
    local anchors, broken = {}, {}
    for _, page in ipairs(manual.pages) do
      for link in manual.prose(page):gmatch(LINK) do
        local path, anchor = manual.follow(page, link)
        if lfs.attributes(path) then
          anchors[path] = anchors[path] or path:find("%.md$") and anchors_of(path) or { [""] = true }
        end
        broken[#broken + 1] = not (anchors[path] and anchors[path][anchor]) and page .. ": " .. link or nil
      end
    end
    assert.same({}, broken)
  end)

  it("has every page in its index, and every example in the README", function()
    local linked, unlisted = {}, {}
    for _, page in ipairs({ "README.md", "docs/README.md" }) do
      for link in manual.prose(page):gmatch(LINK) do
        linked[manual.follow(page, link)] = true
      end
    end
    for _, path in ipairs(manual.files("docs/*/*.md examples/*.lua")) do
      unlisted[#unlisted + 1] = not linked[path] and path or nil
    end
    assert.same({}, unlisted)
  end)
end)
