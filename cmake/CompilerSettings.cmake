if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  find_program(HETRA_CCACHE ccache)
  if(HETRA_CCACHE)
    set(CMAKE_CXX_COMPILER_LAUNCHER sh ${CMAKE_CURRENT_LIST_DIR}/cached-compile.sh ${HETRA_CCACHE} ${PROJECT_SOURCE_DIR})
    set(CMAKE_CUDA_COMPILER_LAUNCHER ${CMAKE_CXX_COMPILER_LAUNCHER})
  endif()
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
# libhetra looks for its back ends in the folder "hetra" beside itself.
set(HETRA_MODULE_DIR ${PROJECT_BINARY_DIR}/lib/hetra)

add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:-Wall;-Wextra;-Wpedantic;-Wshadow;-Wno-missing-field-initializers>"
  "$<$<COMPILE_LANG_AND_ID:Fortran,GNU>:-std=f2018;-Wall;-Wno-uninitialized;-Wno-unused-dummy-argument>")
if(HETRA_WARNINGS_AS_ERRORS)
  add_compile_options($<$<COMPILE_LANGUAGE:C,CXX>:-Werror> $<$<COMPILE_LANG_AND_ID:Fortran,GNU>:-Werror>
    $<$<COMPILE_LANGUAGE:CUDA>:-Werror=all-warnings>)
endif()

# For code that only calls the libraries, where the time to compile is what counts.
set(HETRA_QUICK_COMPILE $<$<CONFIG:Release>:-O1>)

if(HETRA_SANITIZE)
  # Optimising around the sanitizers' checks is slow.
  set(HETRA_QUICK_COMPILE -O0)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:${sanitizers};-fno-omit-frame-pointer;-D_GLIBCXX_ASSERTIONS>")
  add_link_options(${sanitizers})
endif()

# Exports only the symbols that a version script names. Hidden visibility alone leaves the standard
# library's templates visible, and the loader could then hand one instruction set's copy to another.
function(hetra_export_only target script)
  target_link_options(${target} PRIVATE LINKER:--version-script=${script})
  # Clang leaves the sanitizers' functions to the program.
  if(NOT HETRA_SANITIZE)
    target_link_options(${target} PRIVATE LINKER:--no-undefined)
  endif()
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${script})
endfunction()
