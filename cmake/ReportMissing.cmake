# An optional part that cannot be built is a message if its option is AUTO, and an error if that is ON.
include_guard()

function(hetra_report_missing option consequence)
  if(${option} STREQUAL "AUTO")
    message(NOTICE "${consequence}")
  elseif(${option})
    message(FATAL_ERROR "${option} is on. ${consequence}")
  endif()
endfunction()
