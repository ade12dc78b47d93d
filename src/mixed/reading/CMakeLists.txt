hetra_add_layer(mixed/reading SEES files tables formula)
hetra_unite(hetra_reading reading checking.cpp column_spellings.cpp kept_rows.cpp model_rows.cpp parts.cpp regression_fit.cpp
  regression_reader.cpp regression_table.cpp summariser.cpp withholding.cpp)
hetra_unite(hetra_reading reading_responses left_side.cpp many_responses.cpp response_spool.cpp)
