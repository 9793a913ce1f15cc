# Each back end is a module, lib/ddpsim/NAME/ddpsim-NAME.so, built where its library is found.
set(DDPSIM_GLOO AUTO CACHE STRING "Build the Gloo back end: ON, OFF, or AUTO where Gloo is found")
set(DDPSIM_NCCL AUTO CACHE STRING "Build the NCCL back end: ON, OFF, or AUTO where CUDA and NCCL are found")

# Building the program builds these too.
add_custom_target(ddpsim_backends)

function(ddpsim_backend name)
  add_library(ddpsim_${name} MODULE ${ARGN})
  target_link_libraries(ddpsim_${name} PRIVATE ddpsim_model)
  set_target_properties(ddpsim_${name} PROPERTIES PREFIX "" OUTPUT_NAME ddpsim-${name}
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/ddpsim/${name})
  add_dependencies(ddpsim_backends ddpsim_${name})
endfunction()

function(ddpsim_no_backend option needs)
  if(${option} STREQUAL "AUTO")
    message(STATUS "One back end of `ddpsim calibrate` is left out: it needs ${needs}")
  elseif(${option})
    message(FATAL_ERROR "${option} is ON, which needs ${needs}")
  endif()
endfunction()

if(DDPSIM_GLOO)
  find_package(Gloo QUIET CONFIG)
endif()
if(TARGET gloo)
  # Gloo's version number never changes, though its interface does; and the system's Gloo is of no use to conda's
  # compiler.
  include(CheckCXXSourceCompiles)
  set(CMAKE_REQUIRED_LIBRARIES gloo Threads::Threads)
  check_cxx_source_compiles("#include <gloo/rendezvous/context.h>
    void join(gloo::rendezvous::Context& all, gloo::rendezvous::Store& store) { all.connectFullMesh(store, all.getDevice()); }
    int main() {}" DDPSIM_GLOO_WORKS)
endif()
if(DDPSIM_GLOO AND DDPSIM_GLOO_WORKS)
  ddpsim_backend(gloo gloo/gloo_backend.cpp gloo/host.cpp)
  target_link_libraries(ddpsim_gloo PRIVATE gloo Threads::Threads)
  # As in PyTorch's build of Gloo: without it the sums are not vectorised.
  set_source_files_properties(gloo/gloo_backend.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
else()
  ddpsim_no_backend(DDPSIM_GLOO "Gloo (libgloo-dev)")
endif()

if(DDPSIM_NCCL)
  find_package(CUDAToolkit 12 QUIET)
  set(hints $ENV{NCCL_HOME} $ENV{NCCL_ROOT} ${CUDAToolkit_LIBRARY_DIR}/..)
  find_path(NCCL_INCLUDE_DIR nccl.h HINTS ${hints} PATH_SUFFIXES include)
  find_library(NCCL_LIBRARY NAMES nccl libnccl.so.2 HINTS ${hints} PATH_SUFFIXES lib lib64)
endif()
if(DDPSIM_NCCL AND CUDAToolkit_FOUND AND NCCL_INCLUDE_DIR AND NCCL_LIBRARY)
  add_library(ddpsim_nccl_code OBJECT nccl/communicator.cpp nccl/debug_log.cpp nccl/nccl_backend.cpp nccl/stream.cpp)
  target_include_directories(ddpsim_nccl_code SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS} ${NCCL_INCLUDE_DIR})
  target_link_libraries(ddpsim_nccl_code PUBLIC ddpsim_model Threads::Threads)

  # The module leaves CUDA's and NCCL's symbols open, for whichever versions the loader finds on the user's machine.
  ddpsim_backend(nccl)
  target_link_libraries(ddpsim_nccl PRIVATE ddpsim_nccl_code)

  # So this copy, which is never installed, has the linker check them against the real libraries.
  add_library(ddpsim_nccl_linked MODULE)
  target_link_libraries(ddpsim_nccl_linked PRIVATE ddpsim_nccl_code CUDA::cudart ${NCCL_LIBRARY})
  target_link_options(ddpsim_nccl_linked PRIVATE LINKER:--no-undefined)
  add_dependencies(ddpsim_nccl ddpsim_nccl_linked)
else()
  ddpsim_no_backend(DDPSIM_NCCL "the CUDA Toolkit, 12 or later, and NCCL (set CUDAToolkit_ROOT and NCCL_HOME)")
endif()
