-- Zip archives that are built by hand.
local bit = require("bit")
local files = require("spec.io.files")

local zips = {}

local function crc32(bytes)
  local crc = -1
  for i = 1, #bytes do
    crc = bit.bxor(crc, bytes:byte(i))
    for _ = 1, 8 do
      crc = bit.bxor(bit.rshift(crc, 1), bit.band(0xEDB88320, -bit.band(crc, 1)))
    end
  end
  return bit.bnot(crc) % 2 ^ 32
end

local function fields(sizes, ...)
  local parts = {}
  for i, value in ipairs({ ... }) do
    parts[i] = files.little_endian(value, tonumber(sizes:sub(i, i)))
  end
  return table.concat(parts)
end

--- An archive of members { name, bytes }, whose directory may lie about `flags`, `method`, `crc`, `packed`, `size`.
--- A member `at` an offset has no bytes of its own.
function zips.write(...)
  local body, directory = "", ""
  for _, member in ipairs({ ... }) do
    local name, bytes = member[1], member[2]
    local shared = fields("2222244422", 20, member.flags or 0, member.method or 0, 0, 33, member.crc or crc32(bytes),
      member.packed or #bytes, member.size or #bytes, #name, 0)
    directory = directory .. "PK\1\2\20\0" .. shared .. fields("22244", 0, 0, 0, 0, member.at or #body) .. name
    body = member.at and body or body .. "PK\3\4" .. shared .. name .. bytes
  end
  local count = select("#", ...)
  return files.write("made.npz", body, directory, "PK\5\6", fields("2222442", 0, 0, count, count, #directory, #body, 0))
end

--- The header of a member with that many bytes of data.
function zips.npy_of(count)
  local header = ("{'descr': '|u1', 'fortran_order': False, 'shape': (%d,)}"):format(count)
  return "\147NUMPY\1\0" .. files.little_endian(#header, 2) .. header
end

--- A deflated stream of `bytes` and then at least `count` copies of their last one. It has no end.
function zips.bomb(bytes, count)
  -- A last block with the fixed codes, and matches of 258 bytes at distance 1. Eight of them take 13 bytes.
  local packed = ("110" .. ("1100010100000"):rep(16)):sub(1, 26 * 8):gsub("........", function(bits)
    return string.char(tonumber(bits:reverse(), 2))
  end)
  return fields("122", 0, #bytes, 0xFFFF - #bytes) .. bytes .. packed .. packed:sub(14):rep(count / (8 * 258))
end

return zips
