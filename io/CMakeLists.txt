ddpsim_folder(io)
target_include_directories(ddpsim_io SYSTEM PRIVATE ${ISAL_INCLUDE_DIR})
target_link_libraries(ddpsim_io PUBLIC ddpsim_model PRIVATE ${ISAL_LIBRARY} Threads::Threads)
