# A layer is a folder of src/, whose headers are included as "LAYER/FILE.hpp". No target has src/ itself on its
# include path. Each layer gets a folder that holds just a link to it, so a target can include only the layers
# that it names, and any other #include fails to compile.

# hetra_layer(FOLDER): the target hetra_see_LAYER puts its headers on the include path. LAYER is the folder's own name,
# so a layer that lies within another can be seen without the rest of that.
function(hetra_layer folder)
  cmake_path(GET folder FILENAME layer)
  # At the top of the build, so that the compiler's cache also serves hetra as a subproject.
  set(root ${CMAKE_BINARY_DIR}/hetra-layers/${layer}/src)
  cmake_path(GET folder PARENT_PATH parent)
  file(MAKE_DIRECTORY ${root}/${parent})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/src/${folder} ${root}/${folder} SYMBOLIC)
  add_library(hetra_see_${layer} INTERFACE)
  target_include_directories(hetra_see_${layer} INTERFACE ${root})
endfunction()

# hetra_add_layer(FOLDER [SEES LAYER...]): also the target hetra_LAYER, whose objects go into a shared library.
function(hetra_add_layer folder)
  cmake_parse_arguments(PARSE_ARGV 1 given "" "" SEES)
  cmake_path(GET folder FILENAME layer)
  hetra_layer(${folder})
  add_library(hetra_${layer} OBJECT)
  list(TRANSFORM given_SEES PREPEND hetra_see_)
  target_link_libraries(hetra_${layer} PRIVATE hetra_see_${layer} hetra_see_support ${given_SEES})
endfunction()
