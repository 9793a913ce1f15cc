ddpsim_folder(calibrate)
target_link_libraries(ddpsim_calibrate PUBLIC ddpsim_model ddpsim_io ddpsim_sim PRIVATE simdjson::simdjson)
