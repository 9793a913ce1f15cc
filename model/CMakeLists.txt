ddpsim_folder(model)
target_link_libraries(ddpsim_model PUBLIC fmt::fmt nlohmann_json::nlohmann_json)
