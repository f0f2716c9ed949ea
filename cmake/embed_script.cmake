# A script that writes OUTPUT, the definition of the EmbeddedFiles VARIABLE, from PATHS with their NAMES.
set(arrays "")
set(names "")
set(texts "")
set(count 0)
foreach(name path IN ZIP_LISTS NAMES PATHS)
  # As bytes, because ISO C limits the length of a string literal.
  file(READ ${path} bytes HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
  math(EXPR count "${count} + 1")
  string(APPEND arrays "static const unsigned char TEXT_${count}[] = {${bytes}0};\n")
  string(APPEND names "\"${name}\",\n")
  string(APPEND texts "(const char *)TEXT_${count},\n")
endforeach()
string(SHA256 digest "${names}${arrays}")
file(WRITE ${OUTPUT} "#include \"base/embedded.h\"\n${arrays}"
  "static const char *const NAMES[] = {\n${names}};\nstatic const char *const TEXTS[] = {\n${texts}};\n"
  "const EmbeddedFiles ${VARIABLE} = {${count}, NAMES, TEXTS, \"${digest}\"};\n")
