-- The GPU architectures that a build compiles for. The toolkits' lists are those of `nvcc --list-gpu-code`.
local shell = require("spec.support.shell")

local CUDA_12_0 = "50;52;53;60;61;62;70;72;75;80;86;87;89;90"
local CUDA_13_0 = "75;80;86;87;88;89;90;100;110;103;120;121"

local function chosen(name, ...)
  local script = ([[
    cmake_minimum_required(VERSION 3.25)
    include(cmake/cuda_architectures.cmake)
    %s(result "%s")
    message("${result}")]]):format(name, table.concat({ ... }, '" "'))
  local path = os.tmpname()
  shell.write(path, script)
  local output = shell.run("cmake -P " .. shell.quote(path))
  os.remove(path)
  return (output:gsub("\n$", ""))
end

describe("a build", function()
  it("of a package has machine code for each generation that its toolkit knows, and PTX for later ones", function()
    assert.equal("80-real;87-real;90-real;90-virtual", chosen("tycho_architectures_for_package", CUDA_12_0))
    assert.equal("80-real;87-real;90-real;100-real;110-real;120-real;120-virtual",
      chosen("tycho_architectures_for_package", CUDA_13_0))
  end)

  it("for this machine has what each of its cards runs best", function()
    for _, case in ipairs({
      { CUDA_13_0, "120", "120-real" },
      { CUDA_13_0, "87", "87-real" },
      { CUDA_13_0, "86;90;86;61", "86-real;90-real" },
      { CUDA_13_0, "107", "103-real" },
      { CUDA_12_0, "120", "90-virtual" },
      { CUDA_12_0 .. ";100;101;120", "110", "100-virtual" },
      { CUDA_13_0, "75", "90-real" },
      { CUDA_13_0, "", "90-real" },
    }) do
      assert.equal(case[3], chosen("tycho_architectures_for_cards", case[1], case[2]))
    end
  end)
end)
