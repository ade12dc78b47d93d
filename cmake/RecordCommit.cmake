# cmake -DSOURCE=FOLDER -DOUTPUT=FILE -P RecordCommit.cmake writes the checkout's commit as a C++ constant.
# The file keeps its date unless that has changed.
execute_process(COMMAND git -C ${SOURCE} describe --always --dirty --abbrev=12
  OUTPUT_VARIABLE commit OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(NOT commit)
  set(commit unknown)
endif()
file(CONFIGURE OUTPUT ${OUTPUT} CONTENT
  "namespace hetra::experiments {\nextern const char* const kCommit = \"${commit}\";\n}\n")
