# Chooses the GPU architectures to compile for, where neither CUDAARCHS nor CMAKE_CUDA_ARCHITECTURES names them.
#
# Machine code runs on cards of the same major version and an equal or higher minor one, except that each Jetson needs
# its own. PTX runs on any later card, but only with a driver as new as the toolkit, so it is the last resort.
set(jetsons 87 101 110)
set(desktop_and_server_generations 80 90 100 120)

# `known` lists what the toolkit compiles for, such as 80 and 90.
function(tycho_architectures_for_package result known)
  set(chosen "")
  foreach(architecture IN LISTS known)
    if(architecture IN_LIST desktop_and_server_generations OR architecture IN_LIST jetsons)
      list(APPEND chosen ${architecture})
    endif()
  endforeach()
  list(SORT chosen COMPARE NATURAL)
  list(GET chosen -1 newest)
  list(TRANSFORM chosen APPEND -real)
  set(${result} ${chosen} ${newest}-virtual PARENT_SCOPE)
endfunction()

# The newest known architecture whose machine code the card runs, or else the newest whose PTX it runs.
function(tycho_architecture_for_card result known card)
  list(SORT known COMPARE NATURAL)
  math(EXPR generation "${card} / 10 * 10")
  foreach(architecture IN LISTS known)
    if(architecture EQUAL card)
      set(best ${architecture}-real)
    elseif(architecture LESS card AND NOT architecture IN_LIST jetsons)
      if(architecture GREATER_EQUAL generation AND NOT card IN_LIST jetsons)
        set(best ${architecture}-real)
      else()
        set(best ${architecture}-virtual)
      endif()
    endif()
  endforeach()
  set(${result} ${best} PARENT_SCOPE)
endfunction()

function(tycho_architectures_for_cards result known cards)
  set(chosen "")
  foreach(card IN LISTS cards)
    if(card GREATER_EQUAL 80)
      tycho_architecture_for_card(architecture "${known}" ${card})
      list(APPEND chosen ${architecture})
    endif()
  endforeach()
  list(REMOVE_DUPLICATES chosen)
  if(NOT chosen)
    # With no card to run on, one architecture shows that the kernels compile. Hopper's has every code path.
    set(chosen 90-real)
  endif()
  set(${result} ${chosen} PARENT_SCOPE)
endfunction()
