---@meta _

--- An array, or a number that takes the dtype of the arrays beside it.
---@alias tycho.Operand tycho.Array|tycho.Scalar

---@class tycho.Array
---@operator add(tycho.Operand): tycho.Array
---@operator sub(tycho.Operand): tycho.Array
---@operator mul(tycho.Operand): tycho.Array
---@operator div(tycho.Operand): tycho.Array
---@operator mod(tycho.Operand): tycho.Array
---@operator pow(tycho.Operand): tycho.Array
---@operator unm: tycho.Array
