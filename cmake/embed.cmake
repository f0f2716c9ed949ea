# Compiles text files into a target, as the EmbeddedFiles `variable`: see src/base/embedded.h.
function(tycho_embed target variable names paths)
  set(output ${PROJECT_BINARY_DIR}/${variable}.c)
  set(script ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/embed_script.cmake)
  add_custom_command(OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} "-DNAMES=${names}" "-DPATHS=${paths}" -DVARIABLE=${variable} -DOUTPUT=${output} -P ${script}
    DEPENDS ${paths} ${script}
    VERBATIM)
  target_sources(${target} PRIVATE ${output})
endfunction()
