# Most of a file's compile time goes to Eigen, JSON or GoogleTest, and to templates that its neighbours need too.
# CMake's own unity builds cannot join CUDA files, and put theirs where the compiler's cache misses for a subproject.

# hetra_unite(TARGET NAME [QUICK] FILE...): adds the files to the target as one translation unit. The names in
# their anonymous namespaces must therefore differ.
function(hetra_unite target name)
  cmake_parse_arguments(PARSE_ARGV 2 given QUICK "" "")
  set(sources "")
  foreach(file ${given_UNPARSED_ARGUMENTS})
    cmake_path(ABSOLUTE_PATH file)
    list(APPEND sources ${file})
  endforeach()
  if(HETRA_UNITY)
    list(GET sources 0 first)
    cmake_path(GET first EXTENSION extension)
    set(folder ${CMAKE_BINARY_DIR}/hetra-unity)
    # GCC takes the included files for headers, in which anonymous types would be a fault.
    set(lines "#if !defined(__clang__) && !defined(__CUDACC__)\n#pragma GCC diagnostic ignored \"-Wsubobject-linkage\"\n#endif\n")
    foreach(file ${sources})
      file(RELATIVE_PATH file ${folder} ${file})
      string(APPEND lines "#include \"${file}\"\n")
    endforeach()
    set(sources ${folder}/${name}${extension})
    file(CONFIGURE OUTPUT ${sources} CONTENT "${lines}" @ONLY)
  endif()
  target_sources(${target} PRIVATE ${sources})
  if(given_QUICK)
    set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS "${HETRA_QUICK_COMPILE}")
  endif()
endfunction()
