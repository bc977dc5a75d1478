# Defines whichever of these are installed:
#   tmlp::tmlp          everything
#   tmlp::serve         everything but training
#   tmlp::serve_static  the same, linked into your program

function(_tmlp_import target kind file)
  get_filename_component(prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  if(EXISTS "${prefix}/lib/${file}" AND NOT TARGET ${target})
    add_library(${target} ${kind} IMPORTED)
    set_target_properties(${target} PROPERTIES
      IMPORTED_LOCATION "${prefix}/lib/${file}"
      INTERFACE_INCLUDE_DIRECTORIES "${prefix}/include"
      INTERFACE_LINK_LIBRARIES "m;pthread;dl")
  endif()
endfunction()

_tmlp_import(tmlp::tmlp SHARED libtmlp.so.1)
_tmlp_import(tmlp::serve SHARED libtmlp_serve.so.1)
_tmlp_import(tmlp::serve_static STATIC libtmlp_serve.a)
