# The libraries that callers link: shared ones, or with HETRA_STATIC archives.

# hetra_add_library(TARGET ALIAS SOURCE... [EXPORTS VERSION_SCRIPT]); without a script it is a C++ API.
function(hetra_add_library target alias)
  cmake_parse_arguments(PARSE_ARGV 2 given "" EXPORTS "")
  if(HETRA_STATIC)
    add_library(${target} STATIC ${given_UNPARSED_ARGUMENTS})
  else()
    add_library(${target} SHARED ${given_UNPARSED_ARGUMENTS})
  endif()
  add_library(hetra::${alias} ALIAS ${target})
  target_include_directories(${target}
    PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  set(interface ${PROJECT_VERSION_MAJOR})
  if(NOT given_EXPORTS)
    # The layout of the C++ types changes with each minor version, and that of C's does not.
    set(interface ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
    set(given_EXPORTS ${PROJECT_SOURCE_DIR}/src/exports.map)
    target_compile_features(${target} PUBLIC cxx_std_20)
  endif()
  target_link_libraries(${target} PRIVATE $<BUILD_INTERFACE:fmt::fmt>)
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${alias})
  # A wheel cannot hold the links that versions need.
  if(NOT SKBUILD)
    set_target_properties(${target} PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${interface})
  endif()
  hetra_export_only(${target} ${given_EXPORTS})
  hetra_install(${target})
endfunction()

# hetra_build_from(TARGET PART...): the library holds the code of these targets, which are not installed themselves.
function(hetra_build_from target)
  foreach(part ${ARGN})
    target_link_libraries(${target} PRIVATE $<BUILD_INTERFACE:${part}>)
    get_target_property(type ${part} TYPE)
    if(HETRA_STATIC AND type STREQUAL "STATIC_LIBRARY")
      target_sources(${target} PRIVATE $<TARGET_OBJECTS:${part}>)
      add_dependencies(${target} ${part})
    endif()
  endforeach()
endfunction()

# hetra_pass_on(TARGET LIBRARY...): whoever links the installed archive must link these too. They are named by their
# files, so that the caller need not find the same versions again.
function(hetra_pass_on target)
  if(NOT HETRA_STATIC)
    return()
  endif()
  foreach(library ${ARGN})
    if(TARGET ${library})
      get_target_property(library ${library} LOCATION)
    endif()
    target_link_libraries(${target} INTERFACE $<INSTALL_INTERFACE:${library}>)
    set_property(GLOBAL APPEND PROPERTY HETRA_PASSED_ON ${library})
  endforeach()
endfunction()
