# Runs at install time. ddpsim_bundle(BUILT FOLDER LIBRARIES RPATH) copies the shared libraries that the file BUILT
# needs into LIBRARIES, and makes RPATH the whole search path of its installed copy in FOLDER.
cmake_policy(VERSION 3.22)

function(ddpsim_bundle built folder libraries rpath)
  foreach(place folder libraries)
    cmake_path(ABSOLUTE_PATH ${place} BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX})
    set(${place} "$ENV{DESTDIR}${${place}}")
  endforeach()

  # The loader is asked, because CMake's own search misses the folder that conda's compilers put in the search path,
  # and then takes the system's library of the same name.
  execute_process(COMMAND ${CMAKE_COMMAND} -E env LC_ALL=C ldd ${built} OUTPUT_VARIABLE listing
                  COMMAND_ERROR_IS_FATAL ANY)
  if(listing MATCHES "([^ \t]+) => not found")
    message(FATAL_ERROR "${CMAKE_MATCH_1} cannot be bundled, as it is not found; add its folder to LD_LIBRARY_PATH")
  endif()
  string(REGEX MATCHALL "=> /[^\n]+" needed "${listing}")
  list(TRANSFORM needed REPLACE "^=> (.*) \\(0x.*" "\\1")

  # The C library is always the machine's own. So is the C++ runtime, unless the compiler is not the system's.
  list(FILTER needed EXCLUDE REGEX "/(ld(64)?[-.][^/]*|lib(c|m|dl|rt|pthread)\\.so[^/]*)$")
  list(FILTER needed EXCLUDE REGEX "^(/usr)?/lib.*/lib(stdc\\+\\+|gcc_s)\\.so")

  # A wheel cannot hold links, so each library is copied under the name that it is asked for by.
  file(MAKE_DIRECTORY ${libraries})
  foreach(library IN LISTS needed)
    cmake_path(GET library FILENAME name)
    if(NOT name IN_LIST bundled)
      message(STATUS "Bundling: ${library}")
      file(REAL_PATH ${library} content)
      file(COPY_FILE ${content} ${libraries}/${name})
      list(APPEND bundled ${name})
    endif()
  endforeach()

  # The program comes first, and what it has loaded serves the modules too.
  if(NOT DEFINED program_is_bundled)
    set(program_is_bundled ON PARENT_SCOPE)
    set(bundled ${bundled} PARENT_SCOPE)
  endif()

  # conda's compilers add their own folder to the search path, and CMake would leave it there.
  cmake_path(GET built FILENAME name)
  file(RPATH_SET FILE ${folder}/${name} NEW_RPATH ${rpath})
endfunction()
