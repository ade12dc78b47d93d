# Static, because compiled modules suit only the compiler that made them. The sources are installed too.
function(hetra_add_fortran target alias source)
  add_library(${target} STATIC ${source})
  add_library(hetra::${alias} ALIAS ${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${alias} Fortran_MODULE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/modules)
  target_include_directories(${target} PUBLIC
    $<BUILD_INTERFACE:${CMAKE_CURRENT_BINARY_DIR}/modules> $<INSTALL_INTERFACE:${CMAKE_INSTALL_LIBDIR}/hetra/fortran>)
  target_link_libraries(${target} PUBLIC ${ARGN})
  hetra_install(${target})
endfunction()

file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/modules)
set(header ${PROJECT_SOURCE_DIR}/include/hetra/hetra.h)
set(interfaces ${CMAKE_CURRENT_BINARY_DIR}/modules/hetra_c.f90)
add_custom_command(OUTPUT ${interfaces} DEPENDS ${header} WriteInterfaces.cmake VERBATIM
  COMMAND ${CMAKE_COMMAND} -DHEADER=${header} -DOUTPUT=${interfaces} -P ${CMAKE_CURRENT_SOURCE_DIR}/WriteInterfaces.cmake)
hetra_add_fortran(hetra_fortran fortran "${interfaces};hetra.f90" hetra::c)
if(HETRA_HAVE_MPI)
  hetra_add_fortran(hetra_fortran_mpi fortran_mpi hetra_mpi.f90 hetra::fortran hetra::c_mpi
    $<TARGET_NAME_IF_EXISTS:MPI::MPI_Fortran>)
endif()
if(HETRA_INSTALL)
  install(DIRECTORY ./ ${CMAKE_CURRENT_BINARY_DIR}/modules/ DESTINATION ${CMAKE_INSTALL_LIBDIR}/hetra/fortran
    FILES_MATCHING PATTERN *.mod PATTERN *.f90)
endif()
