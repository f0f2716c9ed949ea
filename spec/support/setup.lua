-- Loaded once, before the specs, with the words of `-Xhelper` as its arguments. Every spec ends with a leak check.
require("tycho.busted").check_leaks()

for _, word in ipairs(arg) do
  if word:find("^share=") then
    require("spec.support.share")(word:sub(#"share=" + 1))
  end
end
